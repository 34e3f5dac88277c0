//! Strings as rows of bits.

pub mod bitfield;

use std::ops::Range;

use super::prelude::*;
use crate::collections::bits::{self, Operator};
use crate::collections::parse_integer;
use crate::value::{Str, Typed};

pub const FAMILY: Family = Family {
    group: Group::Bitmap,
    commands: &[
        Command::new("getbit", 3, getbit)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO, Access]))
            .member(2)
            .docs("2.2.0", "key offset:int", "Returns one bit of a string."),
        Command::new("setbit", 4, setbit)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[RW, Access, Update]))
            .member(2)
            .docs("2.2.0", "key offset:int value:int", "Sets one bit of a string, and returns what it was."),
        Command::new("bitcount", -2, bitcount).flags(&[ReadOnly]).keys(Keys::at(1, &[RO, Access])).docs(
            "2.6.0",
            "key [start:int end:int [BYTE|BIT]]",
            "Counts the ones in a string, or in part of it.",
        ),
        Command::new("bitpos", -3, bitpos).flags(&[ReadOnly]).keys(Keys::at(1, &[RO, Access])).docs(
            "2.8.7",
            "key bit:int [start:int [end:int [BYTE|BIT]]]",
            "Finds the first one or zero in a string, or in part of it.",
        ),
        Command::new("bitop", -4, bitop)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(2, &[OW, Update]))
            .keys(Keys::from(3, &[RO, Access]))
            .docs(
                "2.6.0",
                "<AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE> destkey:key key...",
                "Combines strings bit by bit, and stores the result.",
            ),
    ],
};

const SETBIT: Event = Event::new(Class::String, "setbit");
const SET: Event = Event::new(Class::String, "set");

const BAD_OFFSET: Error = Error::new("ERR bit offset is not an integer or out of range");
const BAD_BIT_TO_SET: Error = Error::new("ERR bit is not an integer or out of range");
const BAD_BIT_TO_FIND: Error = Error::new("ERR The bit argument must be 1 or 0.");
const NOT_TAKES_ONE: Error = Error::new("ERR BITOP NOT must be called with a single source key.");

/// Reads a number of steps of `step` bits, which must end within the longest string.
#[inline]
fn offset(arg: &[u8], step: usize, call: &Call) -> Result<usize, Error> {
    let offset = args::at_least(arg, 0).and_then(|steps| steps.checked_mul(step));
    let bytes_max = call.core.config.string_bytes_max();
    offset.filter(|&offset| offset / 8 < bytes_max).ok_or(BAD_OFFSET)
}

#[inline]
fn bit(number: i64) -> Option<bool> {
    matches!(number, 0 | 1).then_some(number == 1)
}

fn bytes_of(string: Option<&Str>) -> &[u8] {
    string.map_or(&[], |string| string)
}

fn getbit(call: &mut Call) -> Outcome {
    let offset = offset(call.args[2], 1, call)?;
    let bytes = bytes_of(call.db.read(call.key(1))?);
    call.reply.flag(bits::get(bytes, offset));
    Ok(())
}

fn setbit(call: &mut Call) -> Outcome {
    let offset = offset(call.args[2], 1, call)?;
    let new = parse_integer(call.args[3]).and_then(bit).ok_or(BAD_BIT_TO_SET)?;
    let (_, old) = call.db.write_or_create::<Str>(call.key(1))?.change(SETBIT, |string| {
        let grows = offset / 8 >= string.len();
        let old = bits::replace(string.grown_to(offset / 8 + 1), offset, new);
        (grows || old != new, old)
    });
    call.reply.flag(old);
    Ok(())
}

/// Part of a string from `start` to `end` inclusive, where negative numbers count from its end.
#[derive(Clone, Copy)]
struct Span {
    start: i64,
    end: i64,
    unit_bits: usize,
}

impl Span {
    const WHOLE: Self = Self { start: 0, end: -1, unit_bits: 8 };

    /// Reads `[BYTE|BIT]`.
    fn unit_bits(rest: &[&[u8]]) -> Result<usize, Error> {
        match Options::new(rest).keyword().as_deref() {
            None | Some(b"BYTE") => Ok(8),
            Some(b"BIT") => Ok(1),
            Some(_) => Err(Error::SYNTAX),
        }
    }

    fn bits(self, bytes: &[u8]) -> Range<usize> {
        let units = args::string_span(self.start, self.end, 8 * bytes.len() / self.unit_bits);
        self.unit_bits * units.start..self.unit_bits * units.end
    }
}

fn bitcount(call: &mut Call) -> Outcome {
    let span = match &call.args[2..] {
        [] => Span::WHOLE,
        [start, end, rest @ ..] if rest.len() <= 1 => {
            Span { start: args::integer(start)?, end: args::integer(end)?, unit_bits: Span::unit_bits(rest)? }
        }
        _ => return Err(Error::SYNTAX),
    };
    let bytes = bytes_of(call.db.read(call.key(1))?);
    let is_inverted = span.start < 0 && span.end < span.start;
    call.reply.integer(if is_inverted { 0 } else { bits::count_ones(bytes, span.bits(bytes)) });
    Ok(())
}

fn bitpos(call: &mut Call) -> Outcome {
    let wanted = bit(args::integer(call.args[2])?).ok_or(BAD_BIT_TO_FIND)?;
    let span = match &call.args[3..] {
        [] => Span::WHOLE,
        [start] => Span { start: args::integer(start)?, ..Span::WHOLE },
        [start, end, rest @ ..] if rest.len() <= 1 => {
            Span { start: args::integer(start)?, unit_bits: Span::unit_bits(rest)?, end: args::integer(end)? }
        }
        _ => return Err(Error::SYNTAX),
    };
    let found = match call.db.read::<Str>(call.key(1))? {
        None => (!wanted).then_some(0),
        Some(string) => {
            let bits = span.bits(string);
            // Unless the client names an end, the string goes on in zeros.
            let runs_on = !wanted && call.args.len() < 5 && !bits.is_empty();
            bits::find(string, bits.clone(), wanted).or(runs_on.then_some(bits.end))
        }
    };
    call.reply.integer(found.map_or(-1, |offset| offset as i64));
    Ok(())
}

fn bitop(call: &mut Call) -> Outcome {
    let (name, target, sources) = (Keyword::new(call.args[1]), call.key(2), &call.args[3..]);
    let operator = match (&*name, sources.len()) {
        (b"AND", _) => Operator::All,
        (b"OR", _) => Operator::Any,
        (b"XOR", _) => Operator::Odd,
        (b"ONE", _) => Operator::ExactlyOne,
        (b"NOT", 1) => Operator::NotFirst,
        (b"NOT", _) => return Err(NOT_TAKES_ONE),
        (b"DIFF" | b"DIFF1" | b"ANDOR", 1) => {
            return Err(Error::quoting(
                "ERR BITOP ",
                &name,
                " must be called with at least two source keys.",
            ));
        }
        (b"DIFF", _) => Operator::FirstAlone,
        (b"DIFF1", _) => Operator::OthersButNotFirst,
        (b"ANDOR", _) => Operator::FirstAndAnother,
        _ => return Err(Error::SYNTAX),
    };
    let sources = call.db.read_all::<Str>(sources)?;
    let bytes = operator.apply(bytes_of(sources[0]), sources[1..].iter().copied().map(bytes_of).collect());
    call.reply.integer(bytes.len());
    if bytes.is_empty() {
        call.db.slot(target).delete();
    } else {
        let mut result = Str::new(target.bytes);
        result.set_edited(bytes);
        call.db.slot(target).store(result, SET);
    }
    Ok(())
}
