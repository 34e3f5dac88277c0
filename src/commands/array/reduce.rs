//! `AROP`: one figure for a range of an array.

use std::cmp::Ordering;
use std::ops::{BitAnd, BitOr, BitXor};

use super::{Span, reader};
use crate::commands::prelude::*;
use crate::resp::{FloatText, LongDouble, parse_float};
use crate::value::array::{Cell, Scratch};

pub const FAMILY: Family = Family {
    group: Group::Array,
    commands: &[reader("arop", -5, arop).docs(
        "8.8.0",
        "key start:int end:int <SUM|MIN|MAX|AND|OR|XOR|MATCH value|USED>",
        "Counts the elements in a range, or combines those that are numbers.",
    )],
};

const UNKNOWN_OPERATION: Error = Error::new("ERR unknown operation");
const MATCH_WITHOUT_VALUE: Error = Error::new("ERR MATCH requires a value argument");

enum Operation<'a> {
    Sum,
    /// The number that compares so with the others.
    Extreme(Ordering),
    Bits(fn(i64, i64) -> i64),
    Count(Option<&'a [u8]>),
}

impl<'a> Operation<'a> {
    fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let operation = match (&*Keyword::new(call.args[4]), &call.args[5..]) {
            (b"MATCH", [text]) => return Ok(Self::Count(Some(text))),
            (b"MATCH", _) => return Err(MATCH_WITHOUT_VALUE),
            (b"USED", _) => Self::Count(None),
            (b"SUM", _) => Self::Sum,
            (b"MIN", _) => Self::Extreme(Ordering::Less),
            (b"MAX", _) => Self::Extreme(Ordering::Greater),
            (b"AND", _) => Self::Bits(i64::bitand),
            (b"OR", _) => Self::Bits(i64::bitor),
            (b"XOR", _) => Self::Bits(i64::bitxor),
            _ => return Err(UNKNOWN_OPERATION),
        };
        if call.args.len() == 5 { Ok(operation) } else { Err(call.arity_error()) }
    }
}

fn arop(call: &mut Call) -> Outcome {
    let (span, operation) = (Span::parse(call.args[2], call.args[3])?, Operation::parse(call)?);
    let cells = span.elements(call.db.read(call.key(1))?).map(|(_, cell)| cell);
    match operation {
        Operation::Count(None) => call.reply.integer(cells.count()),
        Operation::Count(Some(text)) => {
            call.reply.integer(cells.filter(|cell| cell.text(&mut Scratch::default()) == text).count());
        }
        Operation::Bits(combine) => {
            match cells.filter_map(|cell| Number::of(cell)?.truncated()).reduce(combine) {
                Some(bits) => call.reply.integer(bits),
                None => call.reply.null(),
            }
        }
        Operation::Sum => {
            reply_with_number(call.reply, combine(cells, i64::checked_add, |sum, next| sum + next))
        }
        Operation::Extreme(wanted) => {
            let best = combine(
                cells,
                |best, next| Some(better(best, next, wanted)),
                |best, next| better(best, next, wanted),
            );
            reply_with_number(call.reply, best);
        }
    }
    Ok(())
}

/// Folds the cells that are numbers: with `integers` for as long as that gives an answer, and then with `floats`.
fn combine<'a>(
    cells: impl Iterator<Item = &'a Cell>,
    integers: impl Fn(i64, i64) -> Option<i64>,
    floats: impl Fn(LongDouble, LongDouble) -> LongDouble,
) -> Option<Number> {
    let mut total = None;
    cells.for_each(
        #[inline(always)]
        |cell| match (&mut total, cell.integer()) {
            (Some(Number::Integer(total)), Some(next)) if let Some(new) = integers(*total, next) => {
                *total = new
            }
            _ => take_in(&mut total, cell, &floats),
        },
    );
    total
}

/// Out of line, so that the loop over integers stays small.
#[inline(never)]
fn take_in(total: &mut Option<Number>, cell: &Cell, floats: impl Fn(LongDouble, LongDouble) -> LongDouble) {
    if let Some(next) = Number::of(cell) {
        *total = Some(total.map_or(next, |total| Number::Float(floats(total.widened(), next.widened()))));
    }
}

fn better<T: PartialOrd>(best: T, next: T, wanted: Ordering) -> T {
    if next.partial_cmp(&best) == Some(wanted) { next } else { best }
}

fn reply_with_number(reply: &mut Reply, number: Option<Number>) {
    match number {
        Some(Number::Integer(number)) if number.unsigned_abs() < 10u64.pow(17) => reply.bulk_integer(number),
        _ => reply.bulk_or_null(number.map(|number| number.widened().with_17_digits()).as_deref()),
    }
}

/// Redis works in `long double`. That is emulated, and slow, so integers stay out of it while they can.
#[derive(Clone, Copy)]
enum Number {
    Integer(i64),
    Float(LongDouble),
}

impl Number {
    #[inline]
    fn of(cell: &Cell) -> Option<Self> {
        cell.integer().map(Self::Integer).or_else(|| float_in(cell).map(Self::Float))
    }

    fn widened(self) -> LongDouble {
        match self {
            Self::Integer(number) => number.into(),
            Self::Float(number) => number,
        }
    }

    #[inline]
    fn truncated(self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(number),
            Self::Float(number) => number.truncated(),
        }
    }
}

fn float_in(cell: &Cell) -> Option<LongDouble> {
    let scratch = &mut Scratch::default();
    let text = cell.text(scratch);
    read_as_double(text).map(LongDouble::from).or_else(|| LongDouble::parse(text))
}

/// Redis keeps a plain decimal as a double if that prints the same and has two low bits to spare.
/// Such an element counts with a double's precision only, which shows in the last digit of a result.
fn read_as_double(text: &[u8]) -> Option<f64> {
    if !text.contains(&b'.') || text.iter().any(u8::is_ascii_alphabetic) {
        return None;
    }
    let number = parse_float(text).filter(|number| number.to_bits() & 0b11 == 0)?;
    matches!(text.strip_prefix(&*FloatText::new(number))?, b"" | b".0").then_some(number)
}
