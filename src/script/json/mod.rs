//! `cjson`. Strings are bytes: neither direction checks that they are UTF-8.

mod decode;
mod encode;

use std::ops::RangeInclusive;

use super::lua::{Fault, Lua, Return, Slot, Type};
use super::run::Run;
use super::{DEPTH_MAX, convert, lua, sandbox};

/// The field of a metatable that makes a table an array even when it is empty.
const ARRAY_MARK: &str = "__is_cjson_array";

const SWITCH: &[&str] = &["off", "on"];

/// A choice is an index into its options, so zero is off.
#[derive(Clone, Copy)]
pub struct Settings {
    sparse_as_object: u32,
    /// An array is too sparse if it is longer than `sparse_safe`, and so many times longer than it is full.
    sparse_ratio: u32,
    sparse_safe: u32,
    encode_depth: u32,
    decode_depth: u32,
    precision: u32,
    /// It is only reported: the buffer is always kept, up to a size.
    keep_buffer: u32,
    /// The third choice is to write them as null.
    encode_invalid_numbers: u32,
    decode_invalid_numbers: u32,
    mark_arrays: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sparse_as_object: 0,
            sparse_ratio: 2,
            sparse_safe: 10,
            encode_depth: DEPTH_MAX as u32,
            decode_depth: DEPTH_MAX as u32,
            precision: 14,
            keep_buffer: 1,
            encode_invalid_numbers: 0,
            decode_invalid_numbers: 1,
            mark_arrays: 0,
        }
    }
}

enum Allowed {
    Choice(&'static [&'static str]),
    Range(RangeInclusive<i32>),
}

type Setting = (fn(&mut Settings) -> &mut u32, Allowed);

pub fn push_library(lua: &mut Lua) {
    use Allowed::{Choice, Range};
    lua.push_boolean(true);
    convert::enclose(lua, ARRAY_MARK);
    sandbox::freeze(lua);
    lua.set_field(Lua::REGISTRY, ARRAY_MARK);
    lua.push_table(0, 0);
    lua.define(&[
        ("encode", encode::encode),
        ("decode", decode::decode),
        ("encode_sparse_array", |lua, run| {
            let settings: [Setting; _] = [
                (|it| &mut it.sparse_as_object, Choice(SWITCH)),
                (|it| &mut it.sparse_ratio, Range(0..=i32::MAX)),
                (|it| &mut it.sparse_safe, Range(0..=i32::MAX)),
            ];
            configure(lua, run, &settings)
        }),
        ("encode_max_depth", |lua, run| {
            configure(lua, run, &[(|it| &mut it.encode_depth, Range(1..=i32::MAX))])
        }),
        ("decode_max_depth", |lua, run| {
            configure(lua, run, &[(|it| &mut it.decode_depth, Range(1..=i32::MAX))])
        }),
        ("encode_number_precision", |lua, run| {
            configure(lua, run, &[(|it| &mut it.precision, Range(1..=14))])
        }),
        ("encode_keep_buffer", |lua, run| configure(lua, run, &[(|it| &mut it.keep_buffer, Choice(SWITCH))])),
        ("encode_invalid_numbers", |lua, run| {
            configure(lua, run, &[(|it| &mut it.encode_invalid_numbers, Choice(&["off", "on", "null"]))])
        }),
        ("decode_invalid_numbers", |lua, run| {
            configure(lua, run, &[(|it| &mut it.decode_invalid_numbers, Choice(SWITCH))])
        }),
        ("decode_array_with_array_mt", |lua, run| {
            configure(lua, run, &[(|it| &mut it.mark_arrays, Choice(SWITCH))])
        }),
    ]);
    lua.push_null();
    lua.set_field(-2, "null");
    for (field, text) in [("_NAME", "cjson"), ("_VERSION", "2.1.0")] {
        lua.push_bytes(text);
        lua.set_field(-2, field);
    }
}

/// Changes the settings for which there are arguments, and returns them all.
fn configure(lua: &mut Lua, run: &Run, wanted: &[Setting]) -> lua::Outcome {
    let (count, mut settings) = (wanted.len() as Slot, run.json.get());
    if lua.top() > count {
        return Err(Fault::argument(count + 1, "found too many arguments"));
    }
    lua.set_top(count);
    for ((field, allowed), slot) in wanted.iter().zip(1..) {
        let value = field(&mut settings);
        if lua.is_given(slot) {
            *value = allowed.read(lua, slot)?;
        }
        match allowed {
            Allowed::Choice(options) if *value > 1 => lua.push_bytes(options[*value as usize]),
            Allowed::Choice(_) => lua.push_boolean(*value == 1),
            Allowed::Range(_) => lua.push_number(*value),
        }
    }
    run.json.set(settings);
    Ok(Return::Values(count))
}

impl Allowed {
    fn read(&self, lua: &Lua, slot: Slot) -> Result<u32, Fault> {
        match self {
            Self::Choice(_) if lua.type_of(slot) == Type::Boolean => Ok(lua.is_true(slot).into()),
            Self::Choice(options) => {
                let given = String::from_utf8_lossy(lua.expect_bytes(slot)?);
                let index = options.iter().position(|&option| option == given);
                Ok(index.ok_or_else(|| Fault::argument(slot, format!("invalid option '{given}'")))? as u32)
            }
            Self::Range(range) => match i32::try_from(lua.expect_integer(slot)?) {
                Ok(number) if range.contains(&number) => Ok(number as u32),
                _ => Err(Fault::argument(
                    1,
                    format!("expected integer between {} and {}", range.start(), range.end()),
                )),
            },
        }
    }
}

fn expect_one_argument(lua: &Lua) -> Result<(), Fault> {
    if lua.top() == 1 { Ok(()) } else { Err(Fault::argument(1, "expected 1 argument")) }
}
