//! `struct`: values packed into binary records, as a format describes them.
//!
//! ```text
//! > <    big or little endian    b h l i<n>    signed integers (unsigned in capitals, and T)
//! !<n>   the widest alignment    f d           floats
//! x      a byte of padding       c<n> s        a string of n bytes; one that ends with a NUL
//! ```

use super::OUTPUT_BYTES_MAX;
use super::lua::{Fault, Lua, ONE, Outcome, Return, TOP};
use super::run::Run;

const INTEGER_BYTES_MAX: usize = 32;

pub fn push_library(lua: &mut Lua) {
    lua.push_table(0, 0);
    lua.define(&[("pack", pack), ("unpack", unpack), ("size", size)]);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// With a size of zero: all of the string, or as much as the value before it says.
    Characters,
    Terminated,
}

struct Field {
    kind: Kind,
    size: usize,
    /// The padding before it.
    gap: usize,
}

struct Format<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(lua: &Lua<'a>) -> Result<Self, Fault> {
        Ok(Self { rest: lua.expect_bytes(1)?, is_big_endian: cfg!(target_endian = "big"), alignment: 1 })
    }

    /// The next field, in a record that has come as far as `offset`.
    fn next(&mut self, offset: usize) -> Result<Option<Field>, Fault> {
        while let Some(&letter @ 1..) = self.rest.split_off_first() {
            let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            let (kind, size) = match letter {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => (integer, self.integer_size()?),
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Characters, self.count(1)?),
                b's' => (Kind::Terminated, 0),
                _ => {
                    self.control(letter)?;
                    continue;
                }
            };
            let mask = if kind == Kind::Characters { 0 } else { size.clamp(1, self.alignment) - 1 };
            return Ok(Some(Field { kind, size, gap: (mask + 1 - (offset & mask)) & mask }));
        }
        Ok(None)
    }

    fn control(&mut self, letter: u8) -> Result<(), Fault> {
        match letter {
            b' ' => {}
            b'<' | b'>' => self.is_big_endian = letter == b'>',
            b'!' => match self.count(8)? {
                alignment if alignment.is_power_of_two() => self.alignment = alignment,
                alignment => return Err(format!("alignment {alignment} is not a power of 2").into()),
            },
            _ => return Err(Fault::argument(1, format!("invalid format option '{}'", char::from(letter)))),
        }
        Ok(())
    }

    fn integer_size(&mut self) -> Result<usize, Fault> {
        match self.count(4)? {
            size @ ..=INTEGER_BYTES_MAX => Ok(size),
            size => Err(format!("integral size {size} is larger than limit of {INTEGER_BYTES_MAX}").into()),
        }
    }

    fn count(&mut self, default: usize) -> Result<usize, Fault> {
        let digits;
        (digits, self.rest) =
            self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let count = digits
            .iter()
            .try_fold(0i32, |count, digit| count.checked_mul(10)?.checked_add((digit - b'0').into()));
        if digits.is_empty() { Ok(default) } else { Ok(count.ok_or("integral size overflow")? as usize) }
    }
}

fn pack(lua: &mut Lua, _: &Run) -> Outcome {
    let (mut format, mut record, mut slot) = (Format::new(lua)?, Vec::new(), 1);
    // The first missing argument is reported as nil.
    lua.push_nil();
    while let Some(Field { kind, size, gap }) = format.next(record.len())? {
        let start = record.len() + gap;
        record.resize(start, 0);
        slot += i32::from(kind != Kind::Padding);
        match kind {
            Kind::Padding => record.push(0),
            Kind::Characters | Kind::Terminated => {
                let text = lua.expect_bytes(slot)?;
                let part = if size == 0 { Some(text) } else { text.get(..size) };
                record.extend(part.ok_or_else(|| Fault::argument(slot + 1, "string too short"))?);
                record.extend((kind == Kind::Terminated).then_some(0));
            }
            Kind::Signed | Kind::Unsigned | Kind::Float => {
                let bits = match lua.expect_number(slot)? {
                    number if kind == Kind::Float && size == 4 => (number as f32).to_bits().into(),
                    number if kind == Kind::Float => number.to_bits(),
                    number if number < 0.0 => number as i64 as u64,
                    number => number as u64,
                };
                record.extend(bits.to_le_bytes());
                record.resize(start + size, 0);
                if format.is_big_endian {
                    record[start..].reverse();
                }
            }
        }
        if record.len() > OUTPUT_BYTES_MAX {
            return Err("the record is too large".into());
        }
    }
    lua.push_bytes(record);
    ONE
}

fn unpack(lua: &mut Lua, _: &Run) -> Outcome {
    let (mut format, record) = (Format::new(lua)?, lua.expect_bytes(2)?);
    let mut offset = match lua.integer_or(3, 1)? {
        0 => return Err(Fault::argument(3, "offset must be 1 or greater")),
        position => position as usize - 1,
    };
    let (arguments, too_short) = (lua.top(), || Fault::argument(2, "data string too short"));
    while let Some(Field { kind, mut size, gap }) = format.next(offset)? {
        let rest = record.get(offset.saturating_add(gap)..).ok_or_else(too_short)?;
        lua.reserve(2).map_err(|_| "stack overflow (too many results)")?;
        if kind == Kind::Terminated {
            size = memchr::memchr(0, rest).ok_or("unfinished string in data")? + 1;
        } else if kind == Kind::Characters && size == 0 {
            let previous = lua.number(TOP).filter(|_| lua.top() > arguments);
            size = previous.ok_or("format 'c0' needs a previous size")? as i64 as usize;
            lua.pop(1);
        }
        let bytes = rest.get(..size).ok_or_else(too_short)?;
        match kind {
            Kind::Padding => {}
            Kind::Characters => lua.push_bytes(bytes),
            Kind::Terminated => lua.push_bytes(&bytes[..size - 1]),
            Kind::Signed | Kind::Unsigned | Kind::Float => {
                lua.push_number(read_number(kind, bytes, format.is_big_endian))
            }
        }
        offset += gap + size;
    }
    lua.push_number(offset as f64 + 1.0);
    Ok(Return::Values(lua.top() - arguments))
}

fn read_number(kind: Kind, bytes: &[u8], is_big_endian: bool) -> f64 {
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    let bits = if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
    let unused = 64 - 8 * bytes.len().clamp(1, 8);
    match kind {
        Kind::Float if bytes.len() == 4 => f32::from_bits(bits as u32).into(),
        Kind::Float => f64::from_bits(bits),
        Kind::Signed => ((bits << unused).cast_signed() >> unused) as f64,
        _ => bits as f64,
    }
}

fn size(lua: &mut Lua, _: &Run) -> Outcome {
    let (mut format, mut total) = (Format::new(lua)?, 0);
    while let Some(field) = format.next(total)? {
        match (field.kind, field.size) {
            (Kind::Terminated, _) => return Err(Fault::argument(1, "option 's' has no fixed size")),
            (Kind::Characters, 0) => return Err(Fault::argument(1, "option 'c0' has no fixed size")),
            (_, size) => total += field.gap + size,
        }
    }
    lua.push_number(total as f64);
    ONE
}
