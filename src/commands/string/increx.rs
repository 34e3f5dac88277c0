//! `INCREX`: a counter with bounds and a deadline, as a rate limiter needs.

use super::counters::{INCRBY, INCRBYFLOAT};
use super::options::Lifetime;
use crate::collections::parse_integer;
use crate::commands::prelude::*;
use crate::commands::support::deletion::expire_at_once;
use crate::commands::support::time::TimeForm;
use crate::resp::LongDouble;
use crate::sys::UnixMillis;
use crate::value::Str;

pub const FAMILY: Family = Family {
    group: Group::String,
    commands: &[Command::new("increx", -2, increx)
        .flags(&[Write, DenyOom, Fast])
        .keys(Keys::at(1, &[RW, Access, Update]))
        .docs(
            "8.8.0",
            "key [BYFLOAT float:float|BYINT integer:int] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] \
             [EX seconds:int|PX milliseconds:int|EXAT unix-time-seconds:time|PXAT unix-time-milliseconds:time|PERSIST] \
             [ENX]",
            "Adds to a number within bounds, and changes its deadline.",
        )],
};

const INFINITE_STEP: Error = Error::new("ERR BYFLOAT increment cannot be Infinity");
const INFINITE_VALUE: Error = Error::new("ERR value cannot be Infinity");
const CROSSED_BOUNDS: Error = Error::new("ERR LBOUND can't be greater than UBOUND");
const ENX_WITHOUT_DEADLINE: Error = Error::new("ERR ENX flag requires an expiration");

#[derive(Clone, Copy)]
enum Step {
    Integer(i64),
    Float(LongDouble),
}

#[derive(Default)]
struct Request<'a> {
    step: Option<Step>,
    /// Read only once the kind of step is known.
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturates: bool,
    lifetime: Option<Lifetime<'a>>,
    keeps_any_deadline: bool,
}

fn increx(call: &mut Call) -> Outcome {
    let request = Request::parse(&call.args[2..])?;
    match request.step.unwrap_or(Step::Integer(1)) {
        Step::Integer(step) => count(call, step, &request),
        Step::Float(step) => count(call, step, &request),
    }
}

fn count<N: Number>(call: &mut Call, step: N, request: &Request) -> Outcome {
    let (key, (lower, upper), deadline) = (call.key(1), request.bounds::<N>()?, request.deadline(call)?);
    let is_too_early = deadline.is_some_and(|deadline| call.db.is_too_early(deadline));
    let mut string = call.db.write_or_create::<Str>(key)?;
    let old = if string.is_new() { N::ZERO } else { read(&string, "value")? };
    if !old.is_finite() {
        return Err(INFINITE_VALUE);
    }
    let new = match old.checked_add(step) {
        Some(sum) if lower <= sum && sum <= upper => sum,
        _ if !request.saturates => {
            reply_with_result(call.reply, old, N::ZERO);
            return Ok(());
        }
        Some(sum) if sum > upper => upper,
        None if step > N::ZERO => upper,
        _ => lower,
    };
    reply_with_result(call.reply, new, new.checked_sub(old).ok_or(N::DIFFERENCE_OVERFLOW)?);

    let had_deadline = string.deadline().is_some();
    let deadline = deadline.filter(|_| !(had_deadline && request.keeps_any_deadline));
    if deadline.is_some() && is_too_early {
        drop(string);
        expire_at_once(call, key);
        return Ok(());
    }
    string.change(N::EVENT, |string| new.store(string));
    let persists = matches!(request.lifetime, Some(Lifetime::Persist));
    call.core.stream.rewrite(|command| match (command.args([b"SET", key.bytes, &string]), deadline) {
        (command, Some(deadline)) => command.arg("PXAT").integer(deadline.0),
        (command, None) => command.args((!persists).then_some("KEEPTTL")),
    });
    drop(string);
    if deadline.is_some() || persists && had_deadline {
        call.db.slot(key).set_deadline(deadline);
    }
    Ok(())
}

fn reply_with_result<N: Number>(reply: &mut Reply, value: N, applied: N) {
    reply.array(2);
    value.reply(reply);
    applied.reply(reply);
}

fn read<N: Number>(text: &[u8], role: &str) -> Result<N, Error> {
    N::parse(text).ok_or_else(|| format!("ERR {role} is not {}", N::DESCRIPTION).into())
}

impl<'a> Request<'a> {
    fn parse(args: &'a [&'a [u8]]) -> Result<Self, Error> {
        let (mut request, mut options) = (Self::default(), Options::new(args));
        while let Some(option) = options.keyword() {
            let persists = matches!(request.lifetime, Some(Lifetime::Persist));
            match &*option {
                b"BYINT" if request.step.is_none() => {
                    request.step = Some(Step::Integer(read(options.value()?, "Increment")?))
                }
                b"BYFLOAT" if request.step.is_none() => {
                    let step = Some(read::<LongDouble>(options.value()?, "Increment")?)
                        .filter(|step| step.is_finite());
                    request.step = Some(Step::Float(step.ok_or(INFINITE_STEP)?));
                }
                b"LBOUND" if request.lower.is_none() => request.lower = Some(options.value()?),
                b"UBOUND" if request.upper.is_none() => request.upper = Some(options.value()?),
                b"SATURATE" if !request.saturates => request.saturates = true,
                b"ENX" if !request.keeps_any_deadline && !persists => request.keeps_any_deadline = true,
                b"PERSIST" if request.lifetime.is_none() && !request.keeps_any_deadline => {
                    request.lifetime = Some(Lifetime::Persist);
                }
                name => {
                    let form =
                        TimeForm::named(name).filter(|_| request.lifetime.is_none()).ok_or(Error::SYNTAX)?;
                    request.lifetime = Some(Lifetime::Until(form, options.value()?));
                }
            }
        }
        Ok(request)
    }

    fn bounds<N: Number>(&self) -> Result<(N, N), Error> {
        let (least, greatest) = N::limits();
        let lower = self.lower.map_or(Ok(least), |text| read(text, "LBOUND"))?;
        let upper = self.upper.map_or(Ok(greatest), |text| read(text, "UBOUND"))?;
        if lower > upper { Err(CROSSED_BOUNDS) } else { Ok((lower, upper)) }
    }

    fn deadline(&self, call: &Call) -> Result<Option<UnixMillis>, Error> {
        match self.lifetime {
            Some(Lifetime::Until(form, time)) => form.parse(time, call).map(Some),
            None if self.keeps_any_deadline => Err(ENX_WITHOUT_DEADLINE),
            _ => Ok(None),
        }
    }
}

/// The two kinds of number that a counter can be.
trait Number: Copy + PartialOrd {
    const ZERO: Self;
    const EVENT: Event;
    /// Completes "... is not".
    const DESCRIPTION: &str;
    const DIFFERENCE_OVERFLOW: Error;

    fn limits() -> (Self, Self);
    fn parse(text: &[u8]) -> Option<Self>;
    fn is_finite(self) -> bool;
    fn checked_add(self, other: Self) -> Option<Self>;
    fn checked_sub(self, other: Self) -> Option<Self>;
    fn store(self, string: &mut Str);
    fn reply(self, reply: &mut Reply);
}

impl Number for i64 {
    const ZERO: Self = 0;
    const EVENT: Event = INCRBY;
    const DESCRIPTION: &str = "an integer or out of range";
    const DIFFERENCE_OVERFLOW: Error = Error::new("ERR applied increment would overflow");

    fn limits() -> (Self, Self) {
        (Self::MIN, Self::MAX)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        parse_integer(text)
    }

    fn is_finite(self) -> bool {
        true
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        Self::checked_add(self, other)
    }

    fn checked_sub(self, other: Self) -> Option<Self> {
        Self::checked_sub(self, other)
    }

    fn store(self, string: &mut Str) {
        string.set_integer(self);
    }

    fn reply(self, reply: &mut Reply) {
        reply.integer(self);
    }
}

impl Number for LongDouble {
    const ZERO: Self = Self::ZERO;
    const EVENT: Event = INCRBYFLOAT;
    const DESCRIPTION: &str = "a valid float";
    const DIFFERENCE_OVERFLOW: Error = Error::new("ERR applied increment would be Infinity");

    fn limits() -> (Self, Self) {
        (-Self::largest(), Self::largest())
    }

    fn parse(text: &[u8]) -> Option<Self> {
        Self::parse(text)
    }

    fn is_finite(self) -> bool {
        Self::is_finite(self)
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        Some(self + other).filter(|sum| sum.is_finite())
    }

    fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(-other)
    }

    fn store(self, string: &mut Str) {
        string.set_float_text(&self.to_text());
    }

    fn reply(self, reply: &mut Reply) {
        reply.double_text(&self.to_text());
    }
}
