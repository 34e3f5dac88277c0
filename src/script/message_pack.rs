//! `cmsgpack`: MessagePack, without the binary and extension types.

use super::lua::{Fault, Lua, ONE, Outcome, Return, TOP, Type};
use super::run::Run;
use super::{DEPTH_MAX, OUTPUT_BYTES_MAX};

/// A table that lies deeper is packed as nil, which is what ends a cycle.
const PACKED_DEPTH_MAX: usize = 16;

const NIL: u8 = 0xc0;
const FALSE: u8 = 0xc2;
const TRUE: u8 = 0xc3;
const FLOAT_32: u8 = 0xca;
const FLOAT_64: u8 = 0xcb;
// Each of these is followed by the tags for twice, four and eight times as many bytes, where those exist.
const UNSIGNED_8: u8 = 0xcc;
const SIGNED_8: u8 = 0xd0;
const STRING_8: u8 = 0xd9;
const ARRAY_16: u8 = 0xdc;
const MAP_16: u8 = 0xde;
// These hold a short length in their low bits.
const SHORT_MAP: u8 = 0x80;
const SHORT_ARRAY: u8 = 0x90;
const SHORT_STRING: u8 = 0xa0;

pub fn push_library(lua: &mut Lua) {
    lua.push_table(0, 0);
    lua.define(&[
        ("pack", pack),
        ("unpack", |lua, _| unpack(lua, 0, 0)),
        ("unpack_one", |lua, _| unpack(lua, 1, lua.integer_or(2, 0)?)),
        ("unpack_limit", |lua, _| unpack(lua, lua.expect_integer(2)?, lua.integer_or(3, 0)?)),
    ]);
    lua.push_bytes("cmsgpack");
    lua.set_field(-2, "_NAME");
    lua.push_bytes("lua-cmsgpack 0.4.0");
    lua.set_field(-2, "_VERSION");
}

fn pack(lua: &mut Lua, run: &Run) -> Outcome {
    if lua.top() == 0 {
        return Err(Fault::argument(0, "MessagePack pack needs input."));
    }
    let packed = &mut run.buffers.borrow_mut().text;
    packed.clear();
    for slot in 1..=lua.top() {
        lua.push_copy(slot);
        write_value(lua, packed, 0)?;
    }
    lua.push_bytes(packed);
    ONE
}

/// Packs the value on top, and pops it.
fn write_value(lua: &mut Lua, packed: &mut Vec<u8>, depth: usize) -> Result<(), Fault> {
    match lua.type_of(TOP) {
        Type::Boolean => packed.push(if lua.is_true(TOP) { TRUE } else { FALSE }),
        Type::Number => write_number(packed, lua.number(TOP).unwrap_or_default()),
        Type::String => {
            let text = lua.bytes(TOP).unwrap_or_default();
            match text.len() {
                len @ ..32 => packed.push(SHORT_STRING | len as u8),
                len => write_unsigned(packed, STRING_8, 1, len as u64),
            }
            packed.extend_from_slice(text);
        }
        Type::Table if depth < PACKED_DEPTH_MAX => write_table(lua, packed, depth + 1)?,
        _ => packed.push(NIL),
    }
    lua.pop(1);
    if packed.len() > OUTPUT_BYTES_MAX { Err("the MessagePack is too large".into()) } else { Ok(()) }
}

fn write_number(packed: &mut Vec<u8>, number: f64) {
    let integer = number as i64;
    if integer as f64 != number || integer == i64::MAX {
        return match number as f32 {
            narrow if f64::from(narrow) == number => {
                write_tagged(packed, FLOAT_32, 4, narrow.to_bits().into())
            }
            _ => write_tagged(packed, FLOAT_64, 8, number.to_bits()),
        };
    }
    match integer {
        -32..128 => packed.push(integer as u8),
        128.. => write_unsigned(packed, UNSIGNED_8, 1, integer as u64),
        _ => {
            let bytes = (65 - integer.leading_ones()).div_ceil(8).next_power_of_two();
            write_tagged(packed, SIGNED_8 + bytes.ilog2() as u8, bytes, integer as u64);
        }
    }
}

/// Uses the narrowest of the tags that start with `tag`, which is for `least_bytes`.
fn write_unsigned(packed: &mut Vec<u8>, tag: u8, least_bytes: u32, number: u64) {
    let bytes = (64 - number.leading_zeros()).div_ceil(8).next_power_of_two().max(least_bytes);
    write_tagged(packed, tag + (bytes / least_bytes).ilog2() as u8, bytes, number);
}

fn write_tagged(packed: &mut Vec<u8>, tag: u8, bytes: u32, bits: u64) {
    packed.push(tag);
    packed.extend_from_slice(&bits.to_be_bytes()[8 - bytes as usize..]);
}

fn write_table(lua: &mut Lua, packed: &mut Vec<u8>, depth: usize) -> Result<(), Fault> {
    lua.reserve(4)?;
    let (mut count, mut last_index) = (0, Some(0));
    lua.for_each_pair(TOP, |lua| {
        count += 1;
        last_index = last_index.and_then(|last: u64| Some(last.max(lua.array_index(-2)?)));
        Ok::<_, Fault>(())
    })?;
    let is_array = last_index == Some(count);
    let (short_tag, tag) = if is_array { (SHORT_ARRAY, ARRAY_16) } else { (SHORT_MAP, MAP_16) };
    if count < 16 {
        packed.push(short_tag | count as u8)
    } else {
        write_unsigned(packed, tag, 2, count)
    }
    if is_array {
        return (1..=count as i32).try_for_each(|index| {
            lua.push_item(TOP, index);
            write_value(lua, packed, depth)
        });
    }
    lua.for_each_pair(TOP, |lua| {
        lua.push_copy(-2);
        write_value(lua, packed, depth)?;
        write_value(lua, packed, depth)
    })
}

/// Gives all the values if there is neither a limit nor an offset. Otherwise it gives the offset of
/// the rest first, or -1 at the end.
fn unpack(lua: &mut Lua, limit: i64, offset: i64) -> Outcome {
    let packed = lua.expect_bytes(1)?;
    if limit < 0 || offset < 0 {
        return Err(format!(
            "Invalid request to unpack with offset of {offset} and limit of {}.",
            packed.len()
        )
        .into());
    }
    let too_far = || format!("Start offset {offset} greater than input length {}.", packed.len());
    let mut reader = Reader(packed.get(offset as usize..).ok_or_else(too_far)?);
    let (wants_all, mut count) = (limit == 0 && offset == 0, 0);
    while !reader.0.is_empty() && (wants_all || i64::from(count) < limit) {
        reader.push_value(lua, 0)?;
        count += 1;
    }
    if !wants_all {
        lua.push_number(if reader.0.is_empty() { -1.0 } else { (packed.len() - reader.0.len()) as f64 });
        count += 1;
        lua.insert(-count);
    }
    Ok(Return::Values(count))
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: u64) -> Result<&'a [u8], Fault> {
        Ok(self.0.split_off(..len as usize).ok_or("Missing bytes in input.")?)
    }

    fn unsigned(&mut self, bytes: u64) -> Result<u64, Fault> {
        Ok(self.take(bytes)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn push_value(&mut self, lua: &mut Lua, depth: usize) -> Result<(), Fault> {
        if depth > DEPTH_MAX {
            return Err("Too many nested data structures in input.".into());
        }
        lua.reserve(3)?;
        match self.unsigned(1)? as u8 {
            tag @ (..SHORT_MAP | 0xe0..) => lua.push_number(tag.cast_signed()),
            tag @ SHORT_MAP..SHORT_ARRAY => self.push_map(lua, (tag - SHORT_MAP).into(), depth)?,
            tag @ SHORT_ARRAY..SHORT_STRING => self.push_array(lua, (tag - SHORT_ARRAY).into(), depth)?,
            tag @ SHORT_STRING..NIL => lua.push_bytes(self.take((tag - SHORT_STRING).into())?),
            NIL => lua.push_nil(),
            tag @ (FALSE | TRUE) => lua.push_boolean(tag == TRUE),
            FLOAT_32 => lua.push_number(f32::from_bits(self.unsigned(4)? as u32)),
            FLOAT_64 => lua.push_number(f64::from_bits(self.unsigned(8)?)),
            tag @ UNSIGNED_8..SIGNED_8 => lua.push_number(self.unsigned(1 << (tag - UNSIGNED_8))? as f64),
            tag @ SIGNED_8..=0xd3 => {
                let bytes = 1 << (tag - SIGNED_8);
                let unused = 64 - 8 * bytes;
                lua.push_number(((self.unsigned(bytes)? << unused).cast_signed() >> unused) as f64);
            }
            tag @ STRING_8..ARRAY_16 => {
                let len = self.unsigned(1 << (tag - STRING_8))?;
                lua.push_bytes(self.take(len)?);
            }
            tag @ ARRAY_16..MAP_16 => {
                let len = self.unsigned(2 << (tag - ARRAY_16))?;
                self.push_array(lua, len, depth)?;
            }
            tag @ MAP_16.. => {
                let len = self.unsigned(2 << (tag - MAP_16))?;
                self.push_map(lua, len, depth)?;
            }
            _ => return Err("Bad data format in input.".into()),
        }
        Ok(())
    }

    fn push_array(&mut self, lua: &mut Lua, len: u64, depth: usize) -> Result<(), Fault> {
        lua.push_table(0, 0);
        for index in 1..=len {
            self.push_value(lua, depth + 1)?;
            lua.set_item(-2, index as i32);
        }
        Ok(())
    }

    fn push_map(&mut self, lua: &mut Lua, len: u64, depth: usize) -> Result<(), Fault> {
        lua.push_table(0, 0);
        for _ in 0..len {
            self.push_value(lua, depth + 1)?;
            self.push_value(lua, depth + 1)?;
            lua.set(-3)?;
        }
        Ok(())
    }
}
