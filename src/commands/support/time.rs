//! The four ways in which clients give a deadline, and the time-outs of blocking commands.

use crate::commands::Call;
use crate::commands::support::args;
use crate::engine::Error;
use crate::resp::LongDouble;
use crate::sys::UnixMillis;

const TIMEOUT_NOT_FLOAT: Error = Error::new("ERR timeout is not a float or out of range");
const TIMEOUT_NOT_INTEGER: Error = Error::new("ERR timeout is not an integer or out of range");
const TIMEOUT_NEGATIVE: Error = Error::new("ERR timeout is negative");
const TIMEOUT_OUT_OF_RANGE: Error = Error::new("ERR timeout is out of range");

/// Named after the options of `SET`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeForm {
    /// Seconds from now.
    Ex,
    /// Milliseconds from now.
    Px,
    /// Unix time in seconds.
    ExAt,
    /// Unix time in milliseconds.
    PxAt,
}

impl TimeForm {
    #[inline]
    pub fn named(keyword: &[u8]) -> Option<Self> {
        match keyword {
            b"EX" => Some(Self::Ex),
            b"PX" => Some(Self::Px),
            b"EXAT" => Some(Self::ExAt),
            b"PXAT" => Some(Self::PxAt),
            _ => None,
        }
    }

    /// `None` if it overflows.
    #[inline]
    pub fn deadline(self, amount: i64, now: UnixMillis) -> Option<UnixMillis> {
        amount.checked_mul(self.unit_millis())?.checked_add(self.origin(now).0).map(UnixMillis)
    }

    /// Reads the value of an option such as `EX`, which must be above zero.
    #[inline]
    pub fn parse(self, arg: &[u8], call: &Call) -> Result<UnixMillis, Error> {
        let amount = Some(args::integer(arg)?).filter(|&amount| amount > 0);
        amount
            .and_then(|amount| self.deadline(amount, call.db.now()))
            .ok_or_else(|| invalid_expire_time(call))
    }

    /// The reverse of `deadline`, to the nearest unit.
    pub fn amount(self, deadline: UnixMillis, now: UnixMillis) -> u64 {
        let (millis, unit) = (deadline.since(self.origin(now)).as_millis() as u64, self.unit_millis() as u64);
        (millis + unit / 2) / unit
    }

    #[inline]
    pub fn unit_millis(self) -> i64 {
        if matches!(self, Self::Ex | Self::ExAt) { 1000 } else { 1 }
    }

    #[inline]
    pub fn origin(self, now: UnixMillis) -> UnixMillis {
        if matches!(self, Self::Ex | Self::Px) { now } else { UnixMillis(0) }
    }
}

/// Reads a time-out in seconds, rounded up to a millisecond, and returns when it ends. Zero never does.
pub fn timeout_in_seconds(arg: &[u8], now: UnixMillis) -> Result<UnixMillis, Error> {
    let millis = match args::integer(arg) {
        Ok(seconds) => i128::from(seconds) * 1000,
        Err(_) => LongDouble::parse(arg).ok_or(TIMEOUT_NOT_FLOAT)?.scaled_up(1000),
    };
    timeout_end(millis, now)
}

/// As `timeout_in_seconds`, for a whole number of milliseconds.
pub fn timeout_in_millis(arg: &[u8], now: UnixMillis) -> Result<UnixMillis, Error> {
    timeout_end(args::integer(arg).or(Err(TIMEOUT_NOT_INTEGER))?.into(), now)
}

fn timeout_end(millis: i128, now: UnixMillis) -> Result<UnixMillis, Error> {
    match millis {
        ..0 => Err(TIMEOUT_NEGATIVE),
        0 => Ok(UnixMillis::NEVER),
        _ => i64::try_from(millis.saturating_add(now.0.into()))
            .map(UnixMillis)
            .map_err(|_| TIMEOUT_OUT_OF_RANGE),
    }
}

#[cold]
pub fn invalid_expire_time(call: &Call) -> Error {
    format!("ERR invalid expire time in '{}' command", call.command.full_name).into()
}
