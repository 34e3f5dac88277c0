//! Writing at an array's cursor, onwards or round a ring, and reading back from it.

use super::{BAD_INDEX, Span, own_event, parse_unsigned, reader, writer};
use crate::collections::{End, parse_integer};
use crate::commands::prelude::*;
use crate::value::Array;
use crate::value::array::INDEX_END;

pub const FAMILY: Family = Family {
    group: Group::Array,
    commands: &[
        writer("arinsert", -3, arinsert).docs(
            "8.8.0",
            "key value...",
            "Writes elements at the cursor, and returns the index of the last.",
        ),
        writer("arring", -4, arring).flags(&[Write, DenyOom]).docs(
            "8.8.0",
            "key size:int value...",
            "As ARINSERT, but goes back to index 0 on reaching a size.",
        ),
        writer("arseek", 3, arseek).flags(&[Write, Fast]).docs("8.8.0", "key index:int", "Moves the cursor."),
        reader("arnext", 2, arnext).flags(&[ReadOnly, Fast]).docs(
            "8.8.0",
            "key",
            "Returns the cursor: the index at which ARINSERT will write.",
        ),
        reader("arlastitems", -3, arlastitems).docs(
            "8.8.0",
            "key count:int [REV]",
            "Returns the last positions that the cursor has passed, oldest first.",
        ),
    ],
};

const CURSOR_OVERFLOW: Error = Error::new("ERR insert index overflow");
const BAD_SIZE: Error = Error::new("ERR invalid size");
const SIZE_NOT_POSITIVE: Error = Error::new("ERR size must be positive");
const BAD_COUNT: Error = Error::new("ERR invalid COUNT");

fn arinsert(call: &mut Call) -> Outcome {
    let (event, texts) = (own_event(call), &call.args[2..]);
    let mut array = call.db.write_or_create::<Array>(call.key(1))?;
    let end = array.cursor().checked_add(texts.len() as u64).ok_or(CURSOR_OVERFLOW)?;
    array.change(event, |array| {
        for (index, text) in (array.cursor()..end).zip(texts) {
            array.set(index, text, &call.core.tuning);
        }
        array.seek(end);
        texts.len()
    });
    call.reply.unsigned(end - 1);
    Ok(())
}

fn arring(call: &mut Call) -> Outcome {
    let size @ 1.. = parse_integer(call.args[2]).ok_or(BAD_SIZE)? else { return Err(SIZE_NOT_POSITIVE) };
    let (event, texts) = (own_event(call), &call.args[3..]);
    let mut array = call.db.write_or_create::<Array>(call.key(1))?;
    array.change(event, |array| {
        array.push_round(size as u64, texts, &call.core.tuning);
        texts.len()
    });
    call.reply.unsigned(array.cursor() - 1);
    Ok(())
}

fn arseek(call: &mut Call) -> Outcome {
    let (event, cursor) = (own_event(call), parse_unsigned(call.args[2]).ok_or(BAD_INDEX)?);
    let array = call.db.write::<Array>(call.key(1))?;
    call.reply.flag(array.map(|mut array| array.change(event, |array| array.seek(cursor))).is_some());
    Ok(())
}

fn arnext(call: &mut Call) -> Outcome {
    match call.db.read(call.key(1))?.map_or(0, Array::cursor) {
        INDEX_END => call.reply.null(),
        cursor => call.reply.unsigned(cursor),
    }
    Ok(())
}

fn arlastitems(call: &mut Call) -> Outcome {
    let count = parse_integer(call.args[2]).ok_or(BAD_COUNT)?;
    let from = match call.args[3..] {
        _ if count <= 0 => {
            call.reply.array(0);
            return Ok(());
        }
        [] => End::Front,
        [option] if option.eq_ignore_ascii_case(b"REV") => End::Back,
        [_] => return Err(Error::SYNTAX),
        _ => return Err(call.arity_error()),
    };
    let array = call.db.read::<Array>(call.key(1))?;
    let count = array.map_or(0, Array::count).min(count as usize);
    call.reply.array(count);
    for indexes in from.walk(array.into_iter().flat_map(|array| array.latest(count as u64))) {
        Span { indexes, from }.list(array, call.reply);
    }
    Ok(())
}
