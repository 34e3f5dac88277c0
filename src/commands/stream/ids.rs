//! The ways in which clients write the id of an entry.

use std::ops::RangeInclusive;

use crate::engine::Error;
use crate::value::stream::{Id, NewId};

pub const INVALID: Error = Error::new("ERR Invalid stream ID specified as stream command argument");
const BAD_START: Error = Error::new("ERR invalid start ID for the interval");
const BAD_END: Error = Error::new("ERR invalid end ID for the interval");

const TEXT_BYTES_MAX: usize = 127;

/// `millis-sequence`, or `millis` for its first id.
pub fn exact(arg: &[u8]) -> Result<Id, Error> {
    parse(arg, 0)
}

pub fn all_exact(args: &[&[u8]]) -> Result<Vec<Id>, Error> {
    args.iter().map(|arg| exact(arg)).collect()
}

/// Also `-` and `+`, for the lowest and the highest id.
pub fn exact_or_extreme(arg: &[u8]) -> Result<Id, Error> {
    inclusive(arg, 0)
}

/// Also `*` and `millis-*`.
#[inline]
pub fn new(arg: &[u8]) -> Result<NewId, Error> {
    match arg {
        b"*" => Ok(NewId::Generated),
        [millis @ .., b'-', b'*'] if arg.len() <= TEXT_BYTES_MAX => {
            Ok(NewId::Within { millis: number(millis)? })
        }
        _ => exact(arg).map(NewId::Exactly),
    }
}

/// The start of a range, which a `(` before it leaves out.
pub fn start(arg: &[u8]) -> Result<Id, Error> {
    match arg {
        [b'(', id @ ..] => parse(id, 0)?.next().ok_or(BAD_START),
        _ => inclusive(arg, 0),
    }
}

pub fn range(start_arg: &[u8], end_arg: &[u8]) -> Result<RangeInclusive<Id>, Error> {
    let start = start(start_arg)?;
    let end = match end_arg {
        [b'(', id @ ..] => parse(id, u64::MAX)?.previous().ok_or(BAD_END)?,
        _ => inclusive(end_arg, u64::MAX)?,
    };
    Ok(start..=end)
}

fn inclusive(arg: &[u8], default_sequence: u64) -> Result<Id, Error> {
    match arg {
        b"-" => Ok(Id::ZERO),
        b"+" => Ok(Id::MAX),
        _ => parse(arg, default_sequence),
    }
}

fn parse(arg: &[u8], default_sequence: u64) -> Result<Id, Error> {
    match arg.iter().position(|&byte| byte == b'-') {
        _ if arg.len() > TEXT_BYTES_MAX => Err(INVALID),
        Some(dash) => Ok(Id::new(number(&arg[..dash])?, number(&arg[dash + 1..])?)),
        None => Ok(Id::new(number(arg)?, default_sequence)),
    }
}

/// Unlike other integers, these may have leading spaces, zeros or a plus sign.
fn number(text: &[u8]) -> Result<u64, Error> {
    str::from_utf8(text.trim_ascii_start()).ok().and_then(|text| text.parse().ok()).ok_or(INVALID)
}
