//! Setting and reading keys' deadlines.

use crate::collections::Key;
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::deletion::delete_as_del;
use crate::commands::support::time::{TimeForm, invalid_expire_time};
use crate::commands::support::tips;
use crate::engine::command::Handler;
use crate::sys::UnixMillis;

const fn setter(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, -3, handler).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Update]))
}

const fn getter(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, 2, handler).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO, Access]))
}

pub const FAMILY: Family = Family {
    group: Group::Generic,
    commands: &[
        setter("expire", |call| expire(call, TimeForm::Ex)).docs(
            "1.0.0",
            "key seconds:int [NX|XX|GT|LT]",
            "Makes a key expire in so many seconds.",
        ),
        setter("pexpire", |call| expire(call, TimeForm::Px)).docs(
            "2.6.0",
            "key milliseconds:int [NX|XX|GT|LT]",
            "Makes a key expire in so many milliseconds.",
        ),
        setter("expireat", |call| expire(call, TimeForm::ExAt)).docs(
            "1.2.0",
            "key unix-time-seconds:time [NX|XX|GT|LT]",
            "Makes a key expire at a Unix time.",
        ),
        setter("pexpireat", |call| expire(call, TimeForm::PxAt)).docs(
            "2.6.0",
            "key unix-time-milliseconds:time [NX|XX|GT|LT]",
            "Makes a key expire at a Unix time in milliseconds.",
        ),
        getter("ttl", |call| ttl(call, TimeForm::Ex)).tips(&[tips::VARYING_OUTPUT]).docs(
            "1.0.0",
            "key",
            "Returns the seconds that a key has left.",
        ),
        getter("pttl", |call| ttl(call, TimeForm::Px)).tips(&[tips::VARYING_OUTPUT]).docs(
            "2.6.0",
            "key",
            "Returns the milliseconds that a key has left.",
        ),
        getter("expiretime", |call| ttl(call, TimeForm::ExAt)).docs(
            "7.0.0",
            "key",
            "Returns a key's deadline as a Unix time.",
        ),
        getter("pexpiretime", |call| ttl(call, TimeForm::PxAt)).docs(
            "7.0.0",
            "key",
            "Returns a key's deadline as a Unix time in milliseconds.",
        ),
        Command::new("persist", 2, persist).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Update])).docs(
            "2.2.0",
            "key",
            "Takes away a key's deadline.",
        ),
    ],
};

const NX_WITH_OTHERS: Error =
    Error::new("ERR NX and XX, GT or LT options at the same time are not compatible");
const GT_WITH_LT: Error = Error::new("ERR GT and LT options at the same time are not compatible");

bitflags::bitflags! {
    /// What must be true of a key's present deadline for a new one to replace it.
    #[derive(Clone, Copy)]
    pub struct Conditions: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
    }
}

impl Conditions {
    pub fn named(keyword: &[u8]) -> Option<Self> {
        Self::from_name(str::from_utf8(keyword).ok()?)
    }

    fn parse(words: &[&[u8]]) -> Result<Self, Error> {
        let named = |word| {
            Self::named(&Keyword::new(word))
                .ok_or_else(|| Error::quoting("ERR Unsupported option ", word, ""))
        };
        let conditions: Self = words.iter().map(|word| named(word)).collect::<Result<_, _>>()?;
        if conditions.contains(Self::NX) && conditions.intersects(Self::NX.complement()) {
            return Err(NX_WITH_OTHERS);
        }
        if conditions.contains(Self::GT | Self::LT) { Err(GT_WITH_LT) } else { Ok(conditions) }
    }

    /// No deadline counts as later than any.
    pub fn allow(self, old: Option<UnixMillis>, new: UnixMillis) -> bool {
        !self.intersects(match old.map(|old| new.cmp(&old)) {
            None => Self::XX | Self::GT,
            Some(std::cmp::Ordering::Less) => Self::NX | Self::GT,
            Some(std::cmp::Ordering::Equal) => Self::NX | Self::GT | Self::LT,
            Some(std::cmp::Ordering::Greater) => Self::NX | Self::LT,
        })
    }
}

fn expire(call: &mut Call, form: TimeForm) -> Outcome {
    let (key, conditions) = (call.key(1), Conditions::parse(&call.args[3..])?);
    let deadline = form
        .deadline(args::integer(call.args[2])?, call.db.now())
        .ok_or_else(|| invalid_expire_time(call))?;
    let done = set_deadline_if(call, key, deadline, conditions);
    call.reply.flag(done);
    Ok(())
}

/// Gives a key a deadline, or deletes it if that has come. Returns whether either was done.
pub fn set_deadline_if(call: &mut Call, key: Key, deadline: UnixMillis, conditions: Conditions) -> bool {
    let is_too_early = call.db.is_too_early(deadline);
    let mut slot = call.db.slot(key);
    if !slot.exists() || !conditions.allow(slot.deadline(), deadline) {
        return false;
    }
    if is_too_early {
        delete_as_del(call, key);
    } else {
        slot.set_deadline(Some(deadline));
        call.core.stream.rewrite(|command| command.arg("PEXPIREAT").arg(key.bytes).integer(deadline.0));
    }
    true
}

fn ttl(call: &mut Call, form: TimeForm) -> Outcome {
    match call.db.inspect(call.key(1)).map(|entry| entry.deadline()) {
        None => call.reply.integer(-2),
        Some(None) => call.reply.integer(-1),
        Some(Some(deadline)) => call.reply.integer(form.amount(deadline, call.db.now())),
    }
    Ok(())
}

fn persist(call: &mut Call) -> Outcome {
    let done = remove_deadline(call, call.key(1));
    call.reply.flag(done);
    Ok(())
}

/// Returns whether the key had one.
pub fn remove_deadline(call: &mut Call, key: Key) -> bool {
    let mut slot = call.db.slot(key);
    let had_deadline = slot.deadline().is_some();
    if had_deadline {
        slot.set_deadline(None);
        call.core.stream.rewrite(|command| command.arg("PERSIST").arg(key.bytes));
    }
    had_deadline
}
