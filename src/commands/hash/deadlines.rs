//! Setting and reading the deadlines of hash fields.

use std::ops::Range;

use super::arguments::{self, Expiration, Extended, ExtendedOptions, Timing};
use super::write::HDEL;
use crate::commands::Services;
use crate::commands::keys::expire::Conditions;
use crate::commands::prelude::*;
use crate::commands::support::time::TimeForm;
use crate::commands::support::tips;
use crate::engine::command::Handler;
use crate::sys::UnixMillis;
use crate::value::Hash;
use crate::value::hash::Field;

const FIELDS_ONLY: &str = "key <FIELDS numfields:int field...>";

const fn setter(
    name: &'static str,
    handler: Handler<Services>,
    usage: &'static str,
    summary: &'static str,
) -> Command {
    Command::new(name, -6, handler)
        .flags(&[Write, Fast])
        .keys(Keys::at(1, &[RW, Update]))
        .members(5, 1)
        .docs("7.4.0", usage, summary)
}

const fn getter(name: &'static str, handler: Handler<Services>, summary: &'static str) -> Command {
    Command::new(name, -5, handler)
        .flags(&[ReadOnly, Fast])
        .keys(Keys::at(1, &[RO, Access]))
        .members(4, 1)
        .docs("7.4.0", FIELDS_ONLY, summary)
}

pub const FAMILY: Family = Family {
    group: Group::Hash,
    commands: &[
        setter(
            "hexpire",
            |call| hexpire(call, TimeForm::Ex),
            "key seconds:int [NX|XX|GT|LT] <FIELDS numfields:int field...>",
            "Makes fields expire in so many seconds.",
        ),
        setter(
            "hpexpire",
            |call| hexpire(call, TimeForm::Px),
            "key milliseconds:int [NX|XX|GT|LT] <FIELDS numfields:int field...>",
            "Makes fields expire in so many milliseconds.",
        ),
        setter(
            "hexpireat",
            |call| hexpire(call, TimeForm::ExAt),
            "key unix-time-seconds:time [NX|XX|GT|LT] <FIELDS numfields:int field...>",
            "Makes fields expire at a Unix time.",
        ),
        setter(
            "hpexpireat",
            |call| hexpire(call, TimeForm::PxAt),
            "key unix-time-milliseconds:time [NX|XX|GT|LT] <FIELDS numfields:int field...>",
            "Makes fields expire at a Unix time in milliseconds.",
        ),
        getter("httl", |call| httl(call, TimeForm::Ex), "Returns the seconds that fields have left.")
            .tips(&[tips::VARYING_OUTPUT]),
        getter("hpttl", |call| httl(call, TimeForm::Px), "Returns the milliseconds that fields have left.")
            .tips(&[tips::VARYING_OUTPUT]),
        getter("hexpiretime", |call| httl(call, TimeForm::ExAt), "Returns fields' deadlines as Unix times."),
        getter("hpexpiretime", |call| httl(call, TimeForm::PxAt), "Returns fields' deadlines as Unix times in milliseconds."),
        Command::new("hpersist", -5, hpersist)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Update]))
            .members(4, 1)
            .docs("7.4.0", FIELDS_ONLY, "Takes away fields' deadlines."),
        Command::new("hgetex", -5, hgetex).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Access, Update])).members(4, 1).docs(
            "8.0.0",
            "key [EX seconds:int|PX milliseconds:int|EXAT unix-time-seconds:time|PXAT unix-time-milliseconds:time|PERSIST] \
             <FIELDS numfields:int field...>",
            "Returns the values of fields, and changes their deadlines.",
        ),
    ],
};

pub(super) const HEXPIRE: Event = Event::new(Class::Hash, "hexpire");
const HPERSIST: Event = Event::new(Class::Hash, "hpersist");

/// What a command reports for one field, other than a time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Report {
    NoField = -2,
    NoDeadline = -1,
    ConditionFailed = 0,
    Changed = 1,
    Deleted = 2,
}

/// What a command does to each field that it names.
#[derive(Clone, Copy)]
enum Retiming {
    Nothing,
    Persist,
    Expire(UnixMillis, Conditions),
}

impl Retiming {
    /// `is_too_early` says that the new deadline has come already.
    fn outcome(self, field: Option<Field>, is_too_early: bool) -> Report {
        match (self, field.map(|field| field.deadline)) {
            (_, None) => Report::NoField,
            (Self::Nothing, _) => Report::ConditionFailed,
            (Self::Persist, Some(None)) => Report::NoDeadline,
            (Self::Expire(new, conditions), Some(old)) if !conditions.allow(old, new) => {
                Report::ConditionFailed
            }
            _ if is_too_early => Report::Deleted,
            _ => Report::Changed,
        }
    }

    fn deadline(self) -> Option<UnixMillis> {
        if let Self::Expire(deadline, _) = self { Some(deadline) } else { None }
    }
}

/// How a command replies for each field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Report,
    Value,
}

fn hexpire(call: &mut Call, form: TimeForm) -> Outcome {
    let Expiration { deadline, conditions, fields } =
        arguments::after_type_check(call, |call| Expiration::parse(call, form))?;
    retime(call, &fields, Retiming::Expire(deadline, conditions), Answer::Report)
}

fn hpersist(call: &mut Call) -> Outcome {
    let fields = arguments::after_type_check(call, arguments::fields_only)?;
    retime(call, &fields, Retiming::Persist, Answer::Report)
}

fn hgetex(call: &mut Call) -> Outcome {
    let options = arguments::after_type_check(call, |call| ExtendedOptions::parse(call, Extended::Hgetex))?;
    let retiming = match options.timing {
        None => Retiming::Nothing,
        Some(Timing::Timeless) => Retiming::Persist,
        Some(Timing::Until { deadline, .. }) => Retiming::Expire(deadline, Conditions::empty()),
    };
    retime(call, &options.fields, retiming, Answer::Value)
}

fn retime(call: &mut Call, fields: &Range<usize>, retiming: Retiming, answer: Answer) -> Outcome {
    let (names, deadline) = (arguments::names(call, fields), retiming.deadline());
    let is_too_early = deadline.is_some_and(|deadline| call.db.is_too_early(deadline));
    let event = if is_too_early { HDEL } else { deadline.map_or(HPERSIST, |_| HEXPIRE) };
    let mut hash = call.db.slot(call.key(1)).without_expired(names.clone()).edit_or_create::<Hash>()?;
    let mut changed = Vec::new();
    call.reply.array(names.len());
    hash.change_fields(event, |hash, touched| {
        // In Redis, these change the encoding even if they change no field.
        if matches!((retiming, answer), (Retiming::Expire(..), _) | (Retiming::Persist, Answer::Value)) {
            hash.allow_deadlines();
        }
        for name in names {
            let field = hash.get(name);
            let report = retiming.outcome(field, is_too_early);
            match answer {
                Answer::Report => call.reply.integer(report as i8),
                Answer::Value => call.reply.element_or_null(field.map(|field| field.value)),
            }
            match report {
                Report::Changed => hash.set_deadline(name, deadline),
                Report::Deleted => _ = hash.remove(name),
                _ => continue,
            }
            touched.add(name.bytes);
            changed.push(name.bytes);
        }
    });
    drop(hash);
    if is_too_early {
        note_early_deletions(call, changed);
    } else if !changed.is_empty() {
        rewrite(call, retiming, &changed);
    }
    Ok(())
}

/// Names only the fields that changed, and gives their deadline as a Unix time.
fn rewrite(call: &mut Call, retiming: Retiming, changed: &[&[u8]]) {
    let key = call.args[1];
    call.core.stream.rewrite(|command| {
        match retiming {
            Retiming::Expire(deadline, conditions) => command
                .arg("HPEXPIREAT")
                .arg(key)
                .integer(deadline.0)
                .args(conditions.iter_names().map(|(name, _)| name)),
            Retiming::Persist | Retiming::Nothing => command.arg("HPERSIST").arg(key),
        };
        command.arg("FIELDS").integer(changed.len()).args(changed)
    });
}

/// Accounts for fields that were deleted because the deadline that they were given had come.
pub(super) fn note_early_deletions<'a>(call: &mut Call, names: impl IntoIterator<Item = &'a [u8]>) {
    for name in names {
        call.db.stats.expired_fields += 1;
        call.core.stream.rewrite(|command| command.args([b"HDEL", call.args[1], name]));
    }
}

fn httl(call: &mut Call, form: TimeForm) -> Outcome {
    let fields = arguments::fields_only(call)
        .or_else(|error| call.db.read::<Hash>(call.key(1)).map_err(Error::from).and(Err(error)))?;
    let (names, now) = (arguments::names(call, &fields), call.db.now());
    let hash = call.db.read::<Hash>(call.key(1))?;
    call.reply.array(names.len());
    for name in names {
        match hash
            .and_then(|hash| hash.get(name))
            .filter(|field| field.outlives(now))
            .map(|field| field.deadline)
        {
            None => call.reply.integer(Report::NoField as i8),
            Some(None) => call.reply.integer(Report::NoDeadline as i8),
            // Unlike a key's, a field's time is rounded up.
            Some(Some(deadline)) => {
                call.reply.integer(
                    deadline.since(form.origin(now)).as_millis().div_ceil(form.unit_millis() as u128),
                );
            }
        }
    }
    Ok(())
}
