//! Arrays: reading and writing by index.

pub mod cursor;
mod expression;
pub mod reduce;
pub mod search;

use std::ops::Range;

use super::Services;
use super::prelude::*;
use crate::collections::{End, parse_integer};
use crate::engine::command::Handler;
use crate::value::Array;
use crate::value::array::{Cell, INDEX_END, Scratch};

const fn reader(name: &'static str, arity: i32, handler: Handler<Services>) -> Command {
    Command::new(name, arity, handler).flags(&[ReadOnly]).keys(Keys::at(1, &[RO, Access]))
}

const fn writer(name: &'static str, arity: i32, handler: Handler<Services>) -> Command {
    Command::new(name, arity, handler).flags(&[Write, DenyOom, Fast]).keys(Keys::at(1, &[RW, Update]))
}

pub const FAMILY: Family = Family {
    group: Group::Array,
    commands: &[
        reader("arget", 3, arget).flags(&[ReadOnly, Fast]).docs(
            "8.8.0",
            "key index:int",
            "Returns the element at an index of an array.",
        ),
        reader("armget", -3, armget).flags(&[ReadOnly, Fast]).docs(
            "8.8.0",
            "key index:int...",
            "Returns the elements at several indexes.",
        ),
        reader("argetrange", 4, argetrange).docs(
            "8.8.0",
            "key start:int end:int",
            "Returns every position from one index to another, with a null for each vacancy.",
        ),
        reader("arlen", 2, |call| measure(call, Array::end)).flags(&[ReadOnly, Fast]).docs(
            "8.8.0",
            "key",
            "Returns one more than the highest index that holds an element.",
        ),
        reader("arcount", 2, |call| measure(call, |array| array.count() as u64))
            .flags(&[ReadOnly, Fast])
            .docs("8.8.0", "key", "Counts the elements of an array."),
        reader("arinfo", -2, arinfo).docs("8.8.0", "key [FULL]", "Tells how an array is stored."),
        writer("arset", -4, arset).docs(
            "8.8.0",
            "key index:int value...",
            "Writes elements from an index on, and returns how many vacancies they filled.",
        ),
        writer("armset", -4, armset).docs(
            "8.8.0",
            "key <index:int value>...",
            "Writes elements, each at its own index.",
        ),
        Command::new("ardel", -3, ardel).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Delete])).docs(
            "8.8.0",
            "key index:int...",
            "Removes the elements at some indexes. No other element moves.",
        ),
        Command::new("ardelrange", -4, ardelrange).flags(&[Write]).keys(Keys::at(1, &[RW, Delete])).docs(
            "8.8.0",
            "key <start:int end:int>...",
            "Removes the elements in some ranges of indexes.",
        ),
    ],
};

const LISTED_POSITIONS_MAX: u64 = 1_000_000;

const BAD_INDEX: Error = Error::new("ERR invalid array index");
const INDEX_OVERFLOW: Error = Error::new("ERR array index overflow");

/// Every change to an array is announced under its command's name.
fn own_event(call: &Call) -> Event {
    Event::new(Class::Array, call.command.command.name)
}

#[inline]
fn parse_index(arg: &[u8]) -> Result<u64, Error> {
    parse_unsigned(arg).filter(|&index| index < INDEX_END).ok_or(BAD_INDEX)
}

/// As laxly as Redis: up to a NUL, and after spaces, zeros or a sign. A negative number is refused
/// only if it is a well-formed `i64`; any other wraps round, as in C's `strtoull`.
#[inline]
fn parse_unsigned(arg: &[u8]) -> Option<u64> {
    let text = arg.split(|&byte| byte == 0).next()?;
    if let Some(number) = parse_integer(text) {
        return number.try_into().ok();
    }
    let number: i128 = str::from_utf8(text.trim_ascii_start()).ok()?.parse().ok()?;
    u64::try_from(number.unsigned_abs()).is_ok().then_some(number as u64)
}

/// The positions from one index to another, both included, in either direction.
#[derive(Clone)]
struct Span {
    indexes: Range<u64>,
    from: End,
}

impl Span {
    fn new(start: u64, end: u64) -> Self {
        Self {
            indexes: start.min(end)..start.max(end) + 1,
            from: if start <= end { End::Front } else { End::Back },
        }
    }

    fn parse(start: &[u8], end: &[u8]) -> Result<Self, Error> {
        Ok(Self::new(parse_index(start)?, parse_index(end)?))
    }

    fn elements(self, array: Option<&Array>) -> impl Iterator<Item = (u64, &Cell)> {
        array.map(|array| self.from.walk(array.range(self.indexes))).into_iter().flatten()
    }

    /// Writes every position, with no header. The caller has bounded their number.
    fn list(self, array: Option<&Array>, reply: &mut Reply) {
        let mut elements = self.clone().elements(array).peekable();
        for index in self.from.walk(self.indexes) {
            reply_with(reply, elements.next_if(|&(occupied, _)| occupied == index).map(|(_, cell)| cell));
        }
    }
}

#[inline]
fn reply_with(reply: &mut Reply, cell: Option<&Cell>) {
    match cell {
        Some(cell) => reply.bulk(cell.text(&mut Scratch::default())),
        None => reply.null(),
    }
}

fn arget(call: &mut Call) -> Outcome {
    let array = call.db.read::<Array>(call.key(1))?;
    for arg in &call.args[2..] {
        let index = parse_index(arg)?;
        reply_with(call.reply, array.and_then(|array| array.get(index)));
    }
    Ok(())
}

fn armget(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    arget(call)
}

fn argetrange(call: &mut Call) -> Outcome {
    let span = Span::parse(call.args[2], call.args[3])?;
    let array = call.db.read(call.key(1))?;
    let positions @ ..=LISTED_POSITIONS_MAX = span.indexes.end - span.indexes.start else {
        return Err(format!("ERR range exceeds maximum of {LISTED_POSITIONS_MAX} items").into());
    };
    call.reply.array(positions as usize);
    span.list(array, call.reply);
    Ok(())
}

fn measure(call: &mut Call, measure: fn(&Array) -> u64) -> Outcome {
    let array = call.db.read(call.key(1))?;
    call.reply.unsigned(array.map_or(0, measure));
    Ok(())
}

fn arinfo(call: &mut Call) -> Outcome {
    let is_full = match call.args[2..] {
        [] => false,
        [option] if option.eq_ignore_ascii_case(b"FULL") => true,
        _ => return Err(Error::SYNTAX),
    };
    let array = call.db.read::<Array>(call.key(1))?.ok_or(Error::NO_SUCH_KEY)?;
    let (layout, reply) = (array.layout(), &mut *call.reply);
    reply.map(if is_full { 12 } else { 7 });
    reply.field("count").integer(array.count());
    reply.field("len").unsigned(array.end());
    reply.field("next-insert-index").unsigned(if array.cursor() == INDEX_END { 0 } else { array.cursor() });
    reply.field("slices").integer(layout.slices);
    reply.field("directory-size").integer(layout.directory_capacity);
    reply.field("super-dir-entries").integer(layout.directory_pages);
    reply.field("slice-size").integer(layout.slice_size);
    if is_full {
        let (dense, sparse) = array.usage();
        let ratio = |amount: usize, total: usize| amount as f64 / total.max(1) as f64;
        reply.field("dense-slices").integer(dense.slices);
        reply.field("sparse-slices").integer(sparse.slices);
        reply.field("avg-dense-size").double(ratio(dense.cells, dense.slices));
        reply.field("avg-dense-fill").double(ratio(dense.elements, dense.cells));
        reply.field("avg-sparse-size").double(ratio(sparse.cells, sparse.slices));
    }
    Ok(())
}

fn arset(call: &mut Call) -> Outcome {
    let (start, texts) = (parse_index(call.args[2])?, &call.args[3..]);
    start.checked_add(texts.len() as u64).ok_or(INDEX_OVERFLOW)?;
    write(call, texts.iter().enumerate().map(|(offset, &text)| (start + offset as u64, text)))
}

fn armset(call: &mut Call) -> Outcome {
    let (pairs, []) = call.args[2..].as_chunks() else { return Err(call.arity_error()) };
    write(call, checked(pairs.iter().map(|&[index, text]| Ok((parse_index(index)?, text))))?)
}

#[inline]
fn write<'a>(call: &mut Call, elements: impl ExactSizeIterator<Item = (u64, &'a [u8])>) -> Outcome {
    let (event, tuning) = (own_event(call), &call.core.tuning);
    let (_, filled) = call.db.write_or_create::<Array>(call.key(1))?.change(event, |array| {
        (elements.len(), elements.filter(|&(index, text)| array.set(index, text, tuning)).count())
    });
    call.reply.integer(filled);
    Ok(())
}

fn ardel(call: &mut Call) -> Outcome {
    clear(
        call,
        checked(call.args[2..].iter().map(|index| parse_index(index).map(|index| Span::new(index, index))))?,
    )
}

fn ardelrange(call: &mut Call) -> Outcome {
    let (pairs, []) = call.args[2..].as_chunks() else { return Err(call.arity_error()) };
    clear(call, checked(pairs.iter().map(|[start, end]| Span::parse(start, end)))?)
}

fn clear(call: &mut Call, spans: impl Iterator<Item = Span>) -> Outcome {
    let (event, tuning) = (own_event(call), &call.core.tuning);
    let removed: usize = call.db.write::<Array>(call.key(1))?.map_or(0, |mut array| {
        array.change(event, |array| spans.map(|span| array.clear(span.indexes, tuning)).sum())
    });
    call.reply.integer(removed);
    Ok(())
}

/// The parsed arguments if all are good. Parsing them twice is cheaper than keeping them.
fn checked<T>(
    parsed: impl ExactSizeIterator<Item = Result<T, Error>> + Clone,
) -> Result<impl ExactSizeIterator<Item = T>, Error> {
    parsed.clone().try_for_each(|item| item.map(drop))?;
    Ok(parsed.map(|item| item.expect("it has parsed once")))
}
