//! Replies as Lua values, and Lua values as replies.

use super::lua::{Fault, Lua, Slot, TOP, Type};
use super::{DEPTH_MAX, OUTPUT_BYTES_MAX};
use crate::collections::parse_integer;
use crate::engine::{Error, Stats};
use crate::resp::{Protocol, Reply, parse_float_laxly};

/// Marks an error that the statistics have counted already.
const COUNTED: &str = "ignore_error_stats_update";

const TOO_DEEP: Error = Error::new("ERR reached lua stack limit");
const TOO_LARGE: Error = Error::new("ERR the script's reply is too large");

/// Pushes `{err = text}`. A text of one word gets a code.
pub fn push_error(lua: &mut Lua, text: &[u8]) {
    let text = up_to_nul(text);
    let (code, message) =
        memchr::memchr(b' ', text).map_or((&b"ERR"[..], text), |at| (&text[..at], &text[at + 1..]));
    let start = message.iter().take_while(|byte| is_line_break(byte)).count();
    lua.push_bytes([code, b" ", without_last_breaks(&message[start..])].concat());
    enclose(lua, "err");
}

/// Replaces the value on top with a table that has it as its one field.
pub fn enclose(lua: &mut Lua, field: &str) {
    lua.push_table(0, 1);
    lua.insert(-2);
    lua.set_field(-2, field);
}

/// Pushes the first reply in `wire`, which the server itself has written, and moves past it.
pub fn push_reply(lua: &mut Lua, wire: &mut &[u8]) -> Result<(), Fault> {
    lua.reserve(4)?;
    let end = wire.iter().position(|&byte| byte == b'\r').ok_or("the command gave no reply")?;
    let (kind, line) = (wire[0], &wire[1..end]);
    *wire = &wire[end + 2..];
    let length = || parse_integer(line).and_then(|length| usize::try_from(length).ok());
    match kind {
        b':' | b',' => {
            lua.push_number(
                parse_integer(line)
                    .map_or_else(|| parse_float_laxly(line).unwrap_or(f64::NAN), |number| number as f64),
            );
            if kind == b',' {
                enclose(lua, "double");
            }
        }
        b'+' | b'(' => {
            lua.push_bytes(line);
            enclose(lua, if kind == b'+' { "ok" } else { "big_number" });
        }
        b'-' => {
            push_error(lua, line);
            lua.push_boolean(true);
            lua.set_field(-2, COUNTED);
        }
        b'_' => lua.push_nil(),
        b'#' => lua.push_boolean(line == b"t"),
        _ => match length() {
            Some(length) => push_sized(lua, kind, length, wire)?,
            None => lua.push_boolean(false),
        },
    }
    Ok(())
}

fn push_sized(lua: &mut Lua, kind: u8, length: usize, wire: &mut &[u8]) -> Result<(), Fault> {
    match kind {
        b'$' => {
            lua.push_bytes(&wire[..length]);
            *wire = &wire[length + 2..];
        }
        b'=' => {
            lua.push_table(0, 0);
            for (field, text) in [("string", &wire[4..length]), ("format", &wire[..3])] {
                lua.push_bytes(text);
                lua.set_field(-2, field);
            }
            enclose(lua, "verbatim_string");
            *wire = &wire[length + 2..];
        }
        b'%' | b'~' | b'|' => {
            lua.push_table(0, 0);
            for _ in 0..length {
                push_reply(lua, wire)?;
                if kind == b'~' {
                    lua.push_boolean(true)
                } else {
                    push_reply(lua, wire)?
                }
                lua.set(-3)?;
            }
            if kind == b'|' {
                // Scripts do not see attributes.
                lua.pop(1);
                return push_reply(lua, wire);
            }
            enclose(lua, if kind == b'~' { "set" } else { "map" });
        }
        _ => {
            lua.push_table(length, 0);
            for index in 1..=length {
                push_reply(lua, wire)?;
                lua.set_item(-2, index as i32);
            }
        }
    }
    Ok(())
}

/// An error that a script has raised or returned.
pub struct Failure {
    pub text: Vec<u8>,
    is_counted: bool,
}

impl Failure {
    /// From the value on top.
    pub fn read(lua: &mut Lua) -> Self {
        if lua.type_of(TOP) != Type::Table {
            let text = [b"ERR ", up_to_nul(lua.bytes(TOP).unwrap_or(b"unknown error"))].concat();
            return Self { text, is_counted: false };
        }
        let is_counted = lua.push_field(TOP, COUNTED) == Type::Boolean && lua.is_true(TOP);
        lua.push_field(-2, "err");
        let text = up_to_nul(lua.bytes(TOP).unwrap_or(b"ERR unknown error")).to_vec();
        lua.pop(2);
        Self { text, is_counted }
    }

    pub fn write(self, reply: &mut Reply, stats: &mut Stats) {
        let text = without_last_breaks(&self.text);
        if self.is_counted { reply.error(text) } else { stats.report_error(&on_one_line(text).into(), reply) }
    }
}

/// Writes the value on top, for a script that speaks `protocol`. Says whether it is an error.
pub fn write_value(lua: &mut Lua, protocol: Protocol, reply: &mut Reply, stats: &mut Stats) -> bool {
    let end_max = reply.copied_len() + OUTPUT_BYTES_MAX;
    let mut writer = Writer { protocol, reply, stats, end_max, is_error: false, is_cut_short: false };
    writer.value(lua, 0);
    writer.is_error
}

struct Writer<'a> {
    protocol: Protocol,
    reply: &'a mut Reply,
    stats: &'a mut Stats,
    end_max: usize,
    is_error: bool,
    /// After a limit is met, each open collection ends at once.
    is_cut_short: bool,
}

impl Writer<'_> {
    /// Writes the value on top, and pops it.
    fn value(&mut self, lua: &mut Lua, depth: usize) {
        match lua.type_of(TOP) {
            _ if self.reply.copied_len() > self.end_max => self.cut_short(&TOO_LARGE),
            Type::String => self.reply.bulk(lua.bytes(TOP).unwrap_or_default()),
            Type::Number => self.reply.integer(truncate(lua.number(TOP).unwrap_or_default())),
            Type::Boolean if self.protocol == Protocol::Resp3 => self.reply.boolean(lua.is_true(TOP)),
            Type::Boolean if lua.is_true(TOP) => self.reply.flag(true),
            Type::Table if depth >= DEPTH_MAX || lua.reserve(6).is_err() => self.cut_short(&TOO_DEEP),
            Type::Table => {
                let table = lua.top();
                self.table(lua, table, depth + 1);
                lua.set_top(table);
            }
            _ => self.reply.null(),
        }
        lua.pop(1);
    }

    fn cut_short(&mut self, error: &Error) {
        self.is_cut_short = true;
        self.stats.report_error(error, self.reply);
    }

    fn table(&mut self, lua: &mut Lua, table: Slot, depth: usize) {
        if has(lua, table, "err", Type::String) {
            lua.pop(1);
            self.is_error |= depth == 1;
            Failure::read(lua).write(self.reply, self.stats);
        } else if has(lua, table, "ok", Type::String) {
            let text = on_one_line(up_to_nul(lua.bytes(TOP).unwrap_or_default()));
            [b"+", &*text, b"\r\n"].into_iter().for_each(|part| self.reply.raw(part));
        } else if has(lua, table, "double", Type::Number) {
            self.reply.double(lua.number(TOP).unwrap_or_default());
        } else if has(lua, table, "big_number", Type::String) {
            self.reply.big_number(&on_one_line(lua.bytes(TOP).unwrap_or_default()));
        } else if is_verbatim(lua, table) {
            let mut format = *b"    ";
            format
                .iter_mut()
                .zip(up_to_nul(lua.bytes(-2).unwrap_or_default()))
                .for_each(|(to, from)| *to = *from);
            format[3] = b':';
            self.reply.verbatim_as(format, lua.bytes(TOP).unwrap_or_default());
        } else if has(lua, table, "map", Type::Table) {
            self.pairs(lua, depth, &[-2, TOP], Reply::map);
        } else if has(lua, table, "set", Type::Table) {
            self.pairs(lua, depth, &[-2], Reply::set);
        } else {
            let (mark, mut count) = (self.reply.mark(), 0);
            while !self.is_cut_short && lua.push_item(table, count + 1) != Type::Nil {
                self.value(lua, depth);
                count += 1;
            }
            self.reply.insert_at(mark, |reply| reply.array(count as usize));
        }
    }

    /// Writes the `parts` of each pair of the table on top.
    fn pairs(&mut self, lua: &mut Lua, depth: usize, parts: &[Slot], header: fn(&mut Reply, usize)) {
        let (mark, mut count) = (self.reply.mark(), 0);
        _ = lua.for_each_pair(TOP, |lua| {
            for &part in parts {
                if self.is_cut_short {
                    lua.push_nil()
                } else {
                    lua.push_copy(part)
                }
                self.value(lua, depth);
            }
            count += 1;
            if self.is_cut_short { Err(()) } else { Ok(()) }
        });
        self.reply.insert_at(mark, |reply| header(reply, count));
    }
}

/// Pushes the field only if it is of that type.
fn has(lua: &mut Lua, table: Slot, field: &str, wanted: Type) -> bool {
    let is_wanted = lua.push_field(table, field) == wanted;
    lua.pop((!is_wanted).into());
    is_wanted
}

/// If so, leaves the text on top of its format.
fn is_verbatim(lua: &mut Lua, table: Slot) -> bool {
    has(lua, table, "verbatim_string", Type::Table)
        && (has(lua, TOP, "format", Type::String) && has(lua, -2, "string", Type::String) || {
            lua.set_top(table);
            false
        })
}

/// As x86 does it, where whatever is out of range becomes the least integer.
fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

fn without_last_breaks(text: &[u8]) -> &[u8] {
    &text[..text.len() - text.iter().rev().take_while(|byte| is_line_break(byte)).count()]
}

fn on_one_line(text: &[u8]) -> Vec<u8> {
    text.iter().map(|byte| if is_line_break(byte) { b' ' } else { *byte }).collect()
}

fn up_to_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}
