//! `BITFIELD`: a string as integers of any width, at any offset.

use super::{SETBIT, bytes_of, offset};
use crate::collections::bits::{Field, Overflow};
use crate::commands::prelude::*;
use crate::engine::command::{FoundKeys, KeyFlag};
use crate::value::Str;

pub const FAMILY: Family = Family {
    group: Group::Bitmap,
    commands: &[
        Command::new("bitfield", -2, bitfield)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[RW, Access, Update, VariableFlags]))
            .key_finder(bitfield_keys)
            .docs(
                "3.2.0",
                "key [GET encoding offset:int|[OVERFLOW <WRAP|SAT|FAIL>] \
                 <SET encoding offset:int value:int|INCRBY encoding offset:int increment:int>]...",
                "Reads, sets and increments integers that are packed in a string.",
            ),
        Command::new("bitfield_ro", -2, bitfield_ro)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO, Access]))
            .docs("6.0.0", "key [GET encoding offset:int]...", "Reads integers that are packed in a string."),
    ],
};

const BAD_OVERFLOW: Error = Error::new("ERR Invalid OVERFLOW type specified");
const BAD_TYPE: Error = Error::new(
    "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.",
);
const ONLY_GET: Error = Error::new("ERR BITFIELD_RO only supports the GET subcommand");

#[derive(Clone, Copy)]
struct Step {
    field: Field,
    action: Action,
    overflow: Overflow,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Get,
    Set(i64),
    Add(i64),
}

fn parse_steps(call: &Call) -> Result<Vec<Step>, Error> {
    let (mut steps, mut overflow, mut options) = (Vec::new(), Overflow::Wrap, Options::new(&call.args[2..]));
    while let Some(option) = options.keyword() {
        let write: Option<fn(i64) -> Action> = match (&*option, options.rest.len()) {
            (b"GET", 2..) => None,
            (b"SET", 3..) => Some(Action::Set),
            (b"INCRBY", 3..) => Some(Action::Add),
            (b"OVERFLOW", 1..) => {
                overflow = parse_overflow(options.value()?)?;
                continue;
            }
            _ => return Err(Error::SYNTAX),
        };
        let field = parse_field(options.value()?, options.value()?, call)?;
        let action = match write {
            Some(write) => write(args::integer(options.value()?)?),
            None => Action::Get,
        };
        steps.push(Step { field, action, overflow });
    }
    Ok(steps)
}

fn parse_overflow(arg: &[u8]) -> Result<Overflow, Error> {
    match &*Keyword::new(arg) {
        b"WRAP" => Ok(Overflow::Wrap),
        b"SAT" => Ok(Overflow::Saturate),
        b"FAIL" => Ok(Overflow::Fail),
        _ => Err(BAD_OVERFLOW),
    }
}

/// A position that starts with `#` counts in fields rather than in bits.
fn parse_field(encoding: &[u8], position: &[u8], call: &Call) -> Result<Field, Error> {
    let (is_signed, width) =
        match encoding.split_first().map(|(sign, width)| (sign, args::at_least(width, 1))) {
            Some((b'i', Some(width @ ..=64))) => (true, width),
            Some((b'u', Some(width @ ..=63))) => (false, width),
            _ => return Err(BAD_TYPE),
        };
    let offset = match position {
        [b'#', fields @ ..] => offset(fields, width, call)?,
        bits => offset(bits, 1, call)?,
    };
    Ok(Field { offset, width: width as u32, is_signed })
}

/// How long the string must be for the steps that write. `None` if none does.
fn written_len(steps: &[Step]) -> Option<usize> {
    steps.iter().filter(|step| step.action != Action::Get).map(|step| step.field.bytes().end).max()
}

impl Step {
    /// If it writes, says whether the bits differ.
    fn run(self, bytes: &mut [u8], reply: &mut Reply) -> Option<bool> {
        let old = self.field.read(bytes);
        let wanted = match self.action {
            Action::Get => old.into(),
            // An unsigned field takes a negative number as a very large one.
            Action::Set(value) if !self.field.is_signed => (value as u64).into(),
            Action::Set(value) => value.into(),
            Action::Add(increment) => i128::from(old) + i128::from(increment),
        };
        let Some(new) = self.field.fit(wanted, self.overflow) else {
            reply.null();
            return None;
        };
        reply.integer(if matches!(self.action, Action::Add(_)) { new } else { old });
        if new != old {
            self.field.write(bytes, new);
        }
        (!matches!(self.action, Action::Get)).then_some(new != old)
    }
}

fn bitfield(call: &mut Call) -> Outcome {
    let steps = parse_steps(call)?;
    let Some(len) = written_len(&steps) else { return read_fields(call, &steps) };
    call.reply.array(steps.len());
    let mut string = call.db.write_or_create::<Str>(call.key(1))?;
    let grew = len > string.len();
    let writes = string.change(SETBIT, |string| {
        let bytes = string.grown_to(len);
        steps.iter().filter_map(|step| step.run(bytes, call.reply)).filter(|&differs| differs || grew).count()
    });
    // The string grows even if every step overflows, and no event tells of that.
    if grew && writes == 0 {
        string.change(Event::SILENT.modifying(true), |_| ());
    }
    Ok(())
}

fn bitfield_ro(call: &mut Call) -> Outcome {
    let steps = parse_steps(call)?;
    if written_len(&steps).is_some() { Err(ONLY_GET) } else { read_fields(call, &steps) }
}

fn read_fields(call: &mut Call, steps: &[Step]) -> Outcome {
    let bytes = bytes_of(call.db.read(call.key(1))?);
    call.reply.array(steps.len());
    steps.iter().for_each(|step| call.reply.integer(step.field.read(bytes)));
    Ok(())
}

/// The key is only read if every step is a well-formed `GET` or `OVERFLOW`.
fn bitfield_keys(args: &[&[u8]]) -> Option<FoundKeys> {
    let mut rest = &args[2..];
    loop {
        rest = match rest {
            [] => return Some(vec![(1, KeyFlag::set(&[RO, Access]))]),
            [step, _, _, rest @ ..] if step.eq_ignore_ascii_case(b"GET") => rest,
            [step, _, rest @ ..] if step.eq_ignore_ascii_case(b"OVERFLOW") => rest,
            _ => return Some(vec![(1, KeyFlag::set(&[RW, Access, Update]))]),
        };
    }
}
