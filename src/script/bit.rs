//! `bit`: operations on numbers as 32-bit integers.

use super::lua::{Fault, Lua, ONE, Outcome, Slot};
use super::run::Run;

pub fn push_library(lua: &mut Lua) {
    lua.push_table(0, 0);
    lua.define(&[
        ("tobit", |lua, _| give(lua, bits(lua, 1)?)),
        ("bnot", |lua, _| give(lua, !bits(lua, 1)?)),
        ("bswap", |lua, _| give(lua, bits(lua, 1)?.swap_bytes())),
        ("band", |lua, _| fold(lua, |left, right| left & right)),
        ("bor", |lua, _| fold(lua, |left, right| left | right)),
        ("bxor", |lua, _| fold(lua, |left, right| left ^ right)),
        ("lshift", |lua, _| shift(lua, u32::wrapping_shl)),
        ("rshift", |lua, _| shift(lua, u32::wrapping_shr)),
        ("arshift", |lua, _| shift(lua, |bits, by| bits.cast_signed().wrapping_shr(by).cast_unsigned())),
        ("rol", |lua, _| shift(lua, u32::rotate_left)),
        ("ror", |lua, _| shift(lua, u32::rotate_right)),
        ("tohex", to_hex),
    ]);
}

fn bits(lua: &Lua, slot: Slot) -> Result<u32, Fault> {
    /// Adding it rounds a number, and leaves its two's complement in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    Ok((lua.expect_number(slot)? + ROUNDER).to_bits() as u32)
}

fn give(lua: &Lua, bits: u32) -> Outcome {
    lua.push_number(bits.cast_signed());
    ONE
}

fn fold(lua: &Lua, combine: fn(u32, u32) -> u32) -> Outcome {
    let mut result = bits(lua, 1)?;
    for slot in (2..=lua.top()).rev() {
        result = combine(result, bits(lua, slot)?);
    }
    give(lua, result)
}

fn shift(lua: &Lua, shift: fn(u32, u32) -> u32) -> Outcome {
    give(lua, shift(bits(lua, 1)?, bits(lua, 2)?))
}

/// A negative width asks for capitals.
fn to_hex(lua: &mut Lua, _: &Run) -> Outcome {
    let (value, width) = (bits(lua, 1)?, if lua.top() < 2 { 8 } else { bits(lua, 2)?.cast_signed() });
    let digits = if width < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    lua.push_bytes(&digits[8 - width.unsigned_abs().min(8) as usize..]);
    ONE
}
