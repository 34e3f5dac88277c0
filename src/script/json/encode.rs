//! Lua values as JSON.

use std::io::Write as _;

use super::{ARRAY_MARK, Settings, expect_one_argument};
use crate::resp::FloatText;
use crate::script::lua::{Fault, Lua, ONE, Outcome, TOP, Type};
use crate::script::run::Run;
use crate::script::{DEPTH_MAX, OUTPUT_BYTES_MAX, sandbox};

/// For each byte, the letter after its backslash, or zero if it stands for itself.
const ESCAPES: [u8; 256] = {
    let (mut escapes, mut byte) = ([0; 256], 0);
    while byte < 128 {
        escapes[byte as usize] = match byte {
            b'"' | b'\\' | b'/' => byte,
            0x08 => b'b',
            b'\t' => b't',
            b'\n' => b'n',
            0x0c => b'f',
            b'\r' => b'r',
            ..b' ' | 0x7f => b'u',
            _ => 0,
        };
        byte += 1;
    }
    escapes
};

pub fn encode(lua: &mut Lua, run: &Run) -> Outcome {
    expect_one_argument(lua)?;
    let text = &mut run.buffers.borrow_mut().text;
    text.clear();
    Encoder { text, settings: run.json.get() }.value(lua, 0)?;
    lua.push_bytes(text);
    ONE
}

struct Encoder<'a> {
    text: &'a mut Vec<u8>,
    settings: Settings,
}

impl Encoder<'_> {
    /// Writes the value on top.
    fn value(&mut self, lua: &mut Lua, depth: usize) -> Result<(), Fault> {
        match lua.type_of(TOP) {
            Type::String => self.string(lua.bytes(TOP).unwrap_or_default())?,
            Type::Number => self.number(lua.number(TOP).unwrap_or_default())?,
            Type::Boolean => self.text.extend_from_slice(if lua.is_true(TOP) { b"true" } else { b"false" }),
            Type::Table => self.table(lua, depth + 1)?,
            Type::Nil | Type::Null => self.text.extend_from_slice(b"null"),
            other => return Err(refusal(other, "type not supported")),
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<(), Fault> {
        if self.text.len() > OUTPUT_BYTES_MAX {
            Err("Cannot serialise, the JSON is too large".into())
        } else {
            Ok(())
        }
    }

    fn string(&mut self, mut rest: &[u8]) -> Result<(), Fault> {
        self.text.push(b'"');
        while let Some(at) = rest.iter().position(|&byte| ESCAPES[usize::from(byte)] != 0) {
            let letter = ESCAPES[usize::from(rest[at])];
            self.text.extend_from_slice(&rest[..at]);
            self.text.extend_from_slice(&[b'\\', letter]);
            if letter == b'u' {
                _ = write!(self.text, "{:04x}", rest[at]);
            }
            rest = &rest[at + 1..];
            self.check_size()?;
        }
        self.text.extend_from_slice(rest);
        self.text.push(b'"');
        Ok(())
    }

    fn number(&mut self, number: f64) -> Result<(), Fault> {
        match self.settings.encode_invalid_numbers {
            _ if number.is_finite() => write_general(self.text, number, self.settings.precision as usize),
            0 => return Err(refusal(Type::Number, "must not be NaN or Inf")),
            1 => self.text.extend_from_slice(&FloatText::new(number)),
            _ => self.text.extend_from_slice(b"null"),
        }
        Ok(())
    }

    fn table(&mut self, lua: &mut Lua, depth: usize) -> Result<(), Fault> {
        if depth > DEPTH_MAX.min(self.settings.encode_depth as usize) {
            return Err(format!("Cannot serialise, excessive nesting ({depth})").into());
        }
        lua.reserve(4)?;
        let Some(len) = self.array_length(lua)? else { return self.object(lua, depth) };
        self.text.push(b'[');
        for index in 1..=len {
            lua.push_item(TOP, index as i32);
            self.value(lua, depth)?;
            lua.pop(1);
            self.text.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn object(&mut self, lua: &mut Lua, depth: usize) -> Result<(), Fault> {
        self.text.push(b'{');
        lua.for_each_pair(TOP, |lua| {
            match lua.type_of(-2) {
                Type::String => self.string(lua.bytes(-2).unwrap_or_default())?,
                Type::Number => {
                    self.text.push(b'"');
                    self.number(lua.number(-2).unwrap_or_default())?;
                    self.text.push(b'"');
                }
                other => return Err(refusal(other, "table key must be a number or string")),
            }
            self.text.push(b':');
            self.value(lua, depth).map(|()| self.text.push(b','))
        })?;
        self.close(b'}');
        Ok(())
    }

    fn close(&mut self, bracket: u8) {
        self.text.pop_if(|last| *last == b',');
        self.text.push(bracket);
    }

    /// `None` if the table on top is to be an object.
    fn array_length(&self, lua: &mut Lua) -> Result<Option<u64>, Fault> {
        let table = lua.top();
        if lua.push_metatable(table) {
            sandbox::push_real(lua, table + 1);
            lua.push_field(TOP, ARRAY_MARK);
            let is_marked = lua.is_true(TOP);
            lua.set_top(table);
            if is_marked {
                return Ok(Some(lua.length(table) as u64));
            }
        }
        let (mut count, mut last) = (0, 0);
        let all_indexes = lua.for_each_pair(table, |lua| {
            (count, last) = (count + 1, lua.array_index(-2).ok_or(())?.max(last));
            Ok::<_, ()>(())
        });
        lua.set_top(table);
        let Settings { sparse_as_object, sparse_ratio, sparse_safe, .. } = self.settings;
        let is_sparse =
            sparse_ratio > 0 && last > count * u64::from(sparse_ratio) && last > sparse_safe.into();
        if all_indexes.is_ok() && is_sparse && sparse_as_object == 0 {
            return Err(refusal(Type::Table, "excessively sparse array"));
        }
        Ok((all_indexes.is_ok() && !is_sparse && last > 0).then_some(last))
    }
}

fn refusal(what: Type, reason: &str) -> Fault {
    format!("Cannot serialise {}: {reason}", what.name()).into()
}

/// As C's `%.*g` does.
fn write_general(text: &mut Vec<u8>, number: f64, precision: usize) {
    // Most numbers need no rounding, and then their shortest form is the same.
    let shortest = FloatText::new(number);
    if shortest.len() <= precision && !shortest.contains(&b'e') && (number == 0.0 || number.abs() >= 1e-4) {
        return text.extend_from_slice(&shortest);
    }
    let scientific = format!("{number:.*e}", precision - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("the format has an exponent");
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    let mut write_trimmed = |digits: &str| {
        let trimmed =
            if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits };
        text.extend_from_slice(trimmed.as_bytes());
    };
    if (-4..precision as i32).contains(&exponent) {
        write_trimmed(&format!("{number:.*}", (precision as i32 - 1 - exponent) as usize));
    } else {
        write_trimmed(mantissa);
        _ = write!(text, "e{exponent:+03}");
    }
}
