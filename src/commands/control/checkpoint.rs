//! Copies of all the data, kept in memory under a name.

use crate::commands::Services;
use crate::engine::{self, Cause, Error, Outcome};
use crate::keyspace::{Arrival, DbIndex, Freeing};
use crate::persistence::Durable;
use crate::rdb;
use crate::value::Entry;

type Context<'a> = engine::Context<'a, Services>;

const FOLLOWS_PRIMARY: Error = Error::new("ERR a replica cannot roll back; its primary can");

pub struct Checkpoint {
    databases: Vec<(DbIndex, Vec<Entry>)>,
    /// The source of each.
    libraries: Vec<Vec<u8>>,
}

impl Checkpoint {
    pub(super) fn take(context: &mut Context, name: Box<[u8]>) {
        let databases = context.db.databases();
        let databases = databases.map(|(index, database)| (index, database.keys().iter().cloned().collect()));
        let checkpoint = Self { databases: databases.collect(), libraries: context.services.libraries() };
        context.services.checkpoints.insert(name, checkpoint);
    }

    /// To watchers, caches, blocked clients and the write stream, this is one write to everything.
    pub(super) fn roll_back(context: &mut Context, name: &[u8]) -> Outcome {
        if context.services.replication.link.is_some() {
            return Err(FOLLOWS_PRIMARY);
        }
        let found = context.services.checkpoints.remove_entry(name);
        let (name, checkpoint) =
            found.ok_or_else(|| Error::quoting("ERR no checkpoint is named '", name, "'"))?;
        context.services.forget_libraries();
        context.core.stream.rewrite(|command| command.arg("FLUSHALL"));
        context.core.stream.rewrite(|command| command.args(["FUNCTION", "FLUSH"]));
        let outcome = checkpoint.libraries.iter().try_for_each(|source| {
            Services::load_library(context, source)?;
            context.core.stream.rewrite(|command| command.args(["FUNCTION", "LOAD"]).arg(source));
            Ok(())
        });
        let selected = context.db.selected();
        for (index, entries) in &checkpoint.databases {
            context.db.select(*index);
            replace_keys(context, entries);
        }
        context.db.select(selected);
        context.services.checkpoints.insert(name, checkpoint);
        context.finish_unit();
        outcome
    }
}

fn replace_keys(context: &mut Context, entries: &[Entry]) {
    let (db, options) = (context.db.selected(), rdb::Options::new(&context.core.config));
    let mut arrivals = Vec::with_capacity(entries.len());
    for entry in
        entries.iter().filter(|entry| !entry.deadline().is_some_and(|time| context.db.is_too_early(time)))
    {
        context.core.stream.rewrite(|command| {
            let deadline = entry.deadline().map_or(0, |deadline| deadline.0);
            command.arg("RESTORE").arg(entry.key()).integer(deadline);
            command.arg(rdb::dump_value(entry, options)).arg("ABSTTL")
        });
        arrivals.push(Arrival { db, access: entry.access(), entry: entry.clone() });
    }
    context.db.flush(Freeing::Now);
    context.db.journal.record_replaced(db, arrivals.len() as u64);
    context.db.load(arrivals).expect("they were the keys of one database");
    context.apply_effects(Cause::Server);
}
