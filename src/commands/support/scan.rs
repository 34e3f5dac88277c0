//! What `SCAN` shares with `HSCAN`, `SSCAN` and `ZSCAN`.

use crate::collections::dict::Cursor;
use crate::collections::{Digits, Element, Glob};
use crate::commands::prelude::*;
use crate::value::Typed;

const INVALID_CURSOR: Error = Error::new("ERR invalid cursor");
const NO_VALUES_ONLY_FOR_HASHES: Error = Error::new("ERR NOVALUES option can only be used in HSCAN");

pub fn cursor(arg: &[u8]) -> Result<Cursor, Error> {
    str::from_utf8(arg.trim_ascii_start())
        .ok()
        .and_then(|text| text.parse().ok())
        .map(Cursor)
        .ok_or(INVALID_CURSOR)
}

pub struct ScanOptions<'a> {
    pub count: usize,
    pub pattern: Option<Glob>,
    /// For `SCAN` alone.
    pub type_name: Option<&'a [u8]>,
    /// For `HSCAN` alone.
    pub no_values: bool,
}

impl<'a> ScanOptions<'a> {
    /// Reads the arguments from `first` on.
    pub fn parse(call: &Call<'a>, first: usize) -> Result<Self, Error> {
        let mut parsed = Self { count: 10, pattern: None, type_name: None, no_values: false };
        let (mut options, command) = (Options::new(&call.args[first..]), call.command.command.name);
        while let Some(option) = options.keyword() {
            match &*option {
                b"COUNT" => {
                    let count = usize::try_from(args::integer(options.value()?)?);
                    parsed.count = count.ok().filter(|&count| count > 0).ok_or(Error::SYNTAX)?;
                }
                b"MATCH" => parsed.pattern = Some(Glob::new(options.value()?)),
                b"TYPE" if command == "scan" => parsed.type_name = Some(options.value()?),
                b"NOVALUES" if command == "hscan" => parsed.no_values = true,
                b"NOVALUES" => return Err(NO_VALUES_ONLY_FOR_HASHES),
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(parsed)
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
    }

    pub fn matches_element(&self, name: Element) -> bool {
        self.matches(name.text(&mut Digits::new()))
    }
}

/// Answers with a page of one collection. As in Redis, the options are not checked if it is missing.
pub fn collection<T: Typed>(
    call: &mut Call,
    fill: impl FnOnce(&T, Cursor, ScanOptions, &mut Reply) -> (Cursor, usize),
) -> Outcome {
    let (cursor, options) = (cursor(call.args[2])?, ScanOptions::parse(call, 3));
    match call.db.read(call.key(1))?.map(|value| options.map(|options| (value, options))).transpose()? {
        Some((value, options)) => reply_with_page(call.reply, |reply| fill(value, cursor, options, reply)),
        None => reply_with_page(call.reply, |_| (Cursor::START, 0)),
    }
    Ok(())
}

/// Replies with a cursor and a page. `fill` writes the page's items, and returns the cursor and
/// their number.
pub fn reply_with_page(reply: &mut Reply, fill: impl FnOnce(&mut Reply) -> (Cursor, usize)) {
    let start = reply.mark();
    let (cursor, items) = fill(reply);
    reply.insert_at(start, |reply| {
        reply.array(2);
        reply.bulk_integer(cursor.0);
        reply.array(items);
    });
}
