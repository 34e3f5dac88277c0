//! Commands for keys of any type.

pub mod dump;
pub mod expire;
pub mod migrate;
pub mod object;
pub mod search;

use super::prelude::*;
use super::support::tips;
use crate::collections::Key;
use crate::keyspace::{DbIndex, Reason};

const SUMMED: &[&str] = &[tips::MULTI_SHARD, tips::SUM];

pub const FAMILY: Family = Family {
    group: Group::Generic,
    commands: &[
        Command::new("del", -2, |call| delete(call, Reason::Deletion))
            .flags(&[Write])
            .keys(Keys::from(1, &[RM, Delete]))
            .tips(SUMMED)
            .docs("1.0.0", "key...", "Deletes keys, and returns how many there were."),
        Command::new("unlink", -2, |call| delete(call, Reason::Unlinking))
            .flags(&[Write, Fast])
            .keys(Keys::from(1, &[RM, Delete]))
            .tips(SUMMED)
            .docs("4.0.0", "key...", "Deletes keys, and frees large values in the background."),
        Command::new("exists", -2, exists)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::from(1, &[RO]))
            .tips(SUMMED)
            .docs("1.0.0", "key...", "Counts how many of the keys exist."),
        Command::new("touch", -2, touch)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::from(1, &[RO]))
            .tips(SUMMED)
            .docs("3.2.1", "key...", "Marks keys as just used, and returns how many exist."),
        Command::new("type", 2, type_of).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO])).docs(
            "1.0.0",
            "key",
            "Names the type of a key's value.",
        ),
        Command::new("rename", 3, rename)
            .flags(&[Write])
            .keys(Keys::at(1, &[RW, Access, Delete]))
            .keys(Keys::at(2, &[OW, Update]))
            .docs("1.0.0", "key newkey:key", "Gives a key another name, in place of any key that has it."),
        Command::new("renamenx", 3, renamenx)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Access, Delete]))
            .keys(Keys::at(2, &[OW, Insert]))
            .docs("1.0.0", "key newkey:key", "Gives a key another name, if that is free."),
        Command::new("copy", -3, copy)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[RO, Access]))
            .keys(Keys::at(2, &[OW, Update]))
            .docs(
                "6.2.0",
                "source:key destination:key [DB destination-db:int] [REPLACE]",
                "Copies a key's value and deadline to another key.",
            ),
        Command::new("move", 3, move_key)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Access, Update]))
            .docs("1.0.0", "key db:int", "Moves a key to another database, if it is not there already."),
    ],
};

const RENAME_FROM: Event = Event::new(Class::Generic, "rename_from");
const RENAME_TO: Event = Event::new(Class::Generic, "rename_to");
const COPY_TO: Event = Event::new(Class::Generic, "copy_to");
const MOVE_FROM: Event = Event::new(Class::Generic, "move_from");
const MOVE_TO: Event = Event::new(Class::Generic, "move_to");

const SAME_OBJECT: Error = Error::new("ERR source and destination objects are the same");

/// What to do about a key that is in the way.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfTaken {
    Replace,
    GiveUp,
}

fn delete(call: &mut Call, reason: Reason) -> Outcome {
    let deleted = call.keys_from(1).filter(|&key| call.db.slot(key).delete_for(reason)).count();
    call.reply.integer(deleted);
    Ok(())
}

fn exists(call: &mut Call) -> Outcome {
    let found = call.keys_from(1).filter(|&key| call.db.inspect(key).is_some()).count();
    call.reply.integer(found);
    Ok(())
}

fn touch(call: &mut Call) -> Outcome {
    // It does its job even under `CLIENT NO-TOUCH`.
    let was_frozen = std::mem::take(&mut call.db.usage.is_frozen);
    let found = call.keys_from(1).filter(|&key| call.db.read_any(key).is_some()).count();
    call.db.usage.is_frozen = was_frozen;
    call.reply.integer(found);
    Ok(())
}

fn type_of(call: &mut Call) -> Outcome {
    let entry = call.db.inspect(call.key(1));
    call.reply.status(entry.map_or("none", |entry| entry.kind().name()));
    Ok(())
}

fn rename(call: &mut Call) -> Outcome {
    rename_key(call, IfTaken::Replace)?;
    call.reply.ok();
    Ok(())
}

fn renamenx(call: &mut Call) -> Outcome {
    let renamed = rename_key(call, IfTaken::GiveUp)?;
    call.reply.flag(renamed);
    Ok(())
}

fn rename_key(call: &mut Call, if_taken: IfTaken) -> Result<bool, Error> {
    let (old, new) = (call.key(1), call.key(2));
    if !call.db.slot(old).exists() {
        return Err(Error::NO_SUCH_KEY);
    }
    if old.bytes == new.bytes || call.db.slot(new).exists() && if_taken == IfTaken::GiveUp {
        return Ok(false);
    }
    let entry = call.db.slot(old).take(Event::SILENT).ok_or(Error::NO_SUCH_KEY)?;
    let departure = (call.db.selected(), old.bytes, RENAME_FROM);
    call.db.slot(new).receive(entry.renamed(new.bytes), Some(departure), RENAME_TO);
    Ok(true)
}

fn copy(call: &mut Call) -> Outcome {
    let (source, destination) = (call.key(1), call.key(2));
    let (mut target, mut if_taken) = (call.db.selected(), IfTaken::GiveUp);
    let mut options = Options::new(&call.args[3..]);
    while let Some(option) = options.keyword() {
        match &*option {
            b"REPLACE" => if_taken = IfTaken::Replace,
            b"DB" => target = args::database(options.value()?, call.db)?,
            _ => return Err(Error::SYNTAX),
        }
    }
    if target == call.db.selected() && source.bytes == destination.bytes {
        return Err(SAME_OBJECT);
    }
    let can_copy = call.db.read_any(source).is_some()
        && (if_taken == IfTaken::Replace || !exists_in(call, target, destination));
    if let Some(entry) = call.db.peek(source).filter(|_| can_copy).cloned() {
        call.db.within(target, |db| {
            db.slot(destination).receive(entry.renamed(destination.bytes), None, COPY_TO)
        });
    }
    call.reply.flag(can_copy);
    Ok(())
}

fn move_key(call: &mut Call) -> Outcome {
    let (key, target) = (call.key(1), args::database(call.args[2], call.db)?);
    if target == call.db.selected() {
        return Err(SAME_OBJECT);
    }
    let can_move = call.db.slot(key).exists() && !exists_in(call, target, key);
    if can_move && let Some(entry) = call.db.slot(key).take(Event::SILENT) {
        let departure = (call.db.selected(), key.bytes, MOVE_FROM);
        call.db.within(target, |db| db.slot(key).receive(entry.renamed(key.bytes), Some(departure), MOVE_TO));
    }
    call.reply.flag(can_move);
    Ok(())
}

fn exists_in(call: &mut Call, database: DbIndex, key: Key) -> bool {
    call.db.within(database, |db| db.slot(key).exists())
}
