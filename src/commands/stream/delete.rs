//! Removing entries, by name or by age.

use super::options::{ExactTrim, TrimOptions, references_named};
use super::{GROUP_CHECKED, XTRIM, ids, quiet_event};
use crate::commands::prelude::*;
use crate::commands::support::tips;
use crate::keyspace::Edit;
use crate::value::Stream;
use crate::value::stream::{Deletion, Id, Parts, Precision, References};

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[
        Command::new("xdel", -3, xdel).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Delete])).docs(
            "5.0.0",
            "key id...",
            "Deletes entries from a stream.",
        ),
        Command::new("xdelex", -5, xdelex).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Delete])).docs(
            "8.2.0",
            "key [KEEPREF|DELREF|ACKED] <IDS numids:int id...>",
            "Deletes entries, with a choice about the groups that still need them.",
        ),
        Command::new("xackdel", -6, xackdel)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Update, Delete]))
            .docs(
                "8.2.0",
                "key group [KEEPREF|DELREF|ACKED] <IDS numids:int id...>",
                "Acknowledges a group's pending entries and deletes them.",
            ),
        Command::new("xtrim", -4, xtrim)
            .flags(&[Write])
            .keys(Keys::at(1, &[RW, Delete]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs(
                "5.0.0",
                "key <<MAXLEN|MINID> [=|~] threshold [LIMIT count:int] [KEEPREF|DELREF|ACKED]>",
                "Deletes the oldest entries of a stream.",
            ),
    ],
};

const XDEL: Event = quiet_event("xdel").modifying(true);

const BAD_ID_COUNT: Error = Error::new("ERR Number of IDs must be a positive integer");
const TOO_FEW_IDS: Error = Error::new("ERR The `numids` parameter must match the number of arguments");
const NO_IDS: Error = Error::new("ERR IDS option is required");

/// What `XDELEX` and `XACKDEL` say of each id.
#[derive(Clone, Copy)]
enum Verdict {
    Unknown = -1,
    Deleted = 1,
    StillNeeded = 2,
}

fn xdel(call: &mut Call) -> Outcome {
    let mut deleted = 0;
    if let Some(mut stream) = call.db.write::<Stream>(call.key(1))? {
        let ids = ids::all_exact(&call.args[2..])?;
        deleted = stream.change(XDEL, |stream| {
            ids.into_iter().filter(|&id| stream.delete(id, References::Keep) == Deletion::Done).count()
        });
    }
    call.reply.integer(deleted);
    Ok(())
}

fn xdelex(call: &mut Call) -> Outcome {
    let stream = call.db.write::<Stream>(call.key(1))?;
    delete_listed(stream, &call.args[2..], call.reply, |stream, id, references| {
        match stream.delete(id, references) {
            Deletion::Done => (Verdict::Deleted, Effect::Deleted),
            Deletion::StillNeeded => (Verdict::StillNeeded, Effect::None),
            Deletion::Missing => (Verdict::Unknown, Effect::None),
            Deletion::Unreferenced => (Verdict::Unknown, Effect::Acknowledged),
        }
    })
}

fn xackdel(call: &mut Call) -> Outcome {
    let group = call.args[2];
    let stream = call
        .db
        .slot(call.key(1))
        .counted_as_read()
        .edit::<Stream>()?
        .filter(|stream| stream.groups.contains_key(group));
    delete_listed(stream, &call.args[3..], call.reply, |stream, id, references| {
        if !stream.groups.get_mut(group).expect(GROUP_CHECKED).acknowledge(id) {
            return (Verdict::Unknown, Effect::None);
        }
        match stream.delete(id, references) {
            Deletion::Done => (Verdict::Deleted, Effect::Deleted),
            Deletion::StillNeeded => (Verdict::StillNeeded, Effect::Acknowledged),
            Deletion::Missing | Deletion::Unreferenced => (Verdict::Deleted, Effect::Acknowledged),
        }
    })
}

/// The most that was done to a stream for one id.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    None,
    Acknowledged,
    Deleted,
}

fn delete_listed(
    stream: Option<Edit<Stream>>,
    options: &[&[u8]],
    reply: &mut Reply,
    mut delete: impl FnMut(&mut Parts, Id, References) -> (Verdict, Effect),
) -> Outcome {
    let (listed, references) = parse_list(Options::new(options))?;
    reply.array(listed.len());
    let Some(mut stream) = stream else {
        listed.iter().for_each(|_| reply.integer(Verdict::Unknown as i8));
        return Ok(());
    };
    let ids = ids::all_exact(listed)?;
    let (_, has_deleted) = stream.change(Event::SILENT, |stream| {
        ids.into_iter().fold((0, false), |(changes, has_deleted), id| {
            let (verdict, effect) = delete(stream, id, references);
            reply.integer(verdict as i8);
            (changes + usize::from(effect != Effect::None), has_deleted || effect == Effect::Deleted)
        })
    });
    if has_deleted {
        stream.announce(XDEL);
    }
    Ok(())
}

fn parse_list<'a>(mut options: Options<'a>) -> Result<(&'a [&'a [u8]], References), Error> {
    let (mut listed, mut references) = (None, None);
    while let Some(option) = options.keyword() {
        match (&*option, references) {
            (b"IDS", _) => {
                let count = args::at_least(options.value()?, 1).ok_or(BAD_ID_COUNT)?;
                listed = Some(options.rest.split_off(..count).ok_or(TOO_FEW_IDS)?);
            }
            (keyword, None) => references = Some(references_named(keyword).ok_or(Error::SYNTAX)?),
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok((listed.ok_or(NO_IDS)?, references.unwrap_or_default()))
}

fn xtrim(call: &mut Call) -> Outcome {
    let (mut trim, mut options) = (TrimOptions::default(), Options::new(&call.args[2..]));
    while let Some(option) = options.keyword() {
        if !trim.take(&option, &mut options)? {
            return Err(Error::SYNTAX);
        }
    }
    let (key, trim) = (call.key(1), trim.finish_required(call)?);
    let Some(mut stream) = call.db.write::<Stream>(key)? else {
        call.reply.integer(0);
        return Ok(());
    };
    let (count, trimmed) = stream.change(XTRIM, |stream| {
        let trimmed = stream.trim(trim);
        (trimmed.count, trimmed)
    });
    if count > 0 && trim.precision != Precision::Exact {
        let exact = ExactTrim::like(trim, trimmed, stream.log.len());
        call.core.stream.rewrite(|command| exact.write(command.arg("XTRIM").arg(key.bytes)));
    }
    call.reply.integer(count);
    Ok(())
}
