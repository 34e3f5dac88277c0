//! Prefetching for a window of requests, before the first of them runs.
//!
//! Reaching a key costs two cache misses, one after the other: its bucket, then its entry. A member
//! of a large collection costs two more. Each step is taken for the whole window before the next,
//! so that a pipeline's misses overlap and a command finds everything in cache.
//!
//! ```text
//! all keys' buckets ─► all entries ─► all members' buckets ─► all members ─► run each request
//! ```
//!
//! Spreading the steps between the commands would hide more of the wait for memory. But a prefetch
//! holds the processor up while it walks the page tables, and only neighbours walk them together.
//!
//! All this is only a hint. If an earlier request selects another database or deletes the key,
//! the wrong lines are loaded and nothing else happens.

use std::ops::{Deref, Range};

use super::command::CommandTable;
use super::{Batch, Context};
use crate::collections::{Dict, Key, KeyHash};
use crate::value::{Entry, Prefetch, Value};

/// Of one long batch, in requests. What a window loads has to stay in the cache until it has run.
const WINDOW: usize = 64;
/// Shorter batches share one window with all others that have arrived in the same turn.
const OWN_WINDOW_MIN: usize = 16;

#[derive(Clone, Copy)]
enum Step {
    Key(Prefetch),
    Member(Prefetch),
}

const STEPS: [Step; 4] = [
    Step::Key(Prefetch::Bucket),
    Step::Key(Prefetch::Item),
    Step::Member(Prefetch::Bucket),
    Step::Member(Prefetch::Item),
];

impl<S> Context<'_, S> {
    /// For batches that are about to run. Even lone requests' misses overlap this way.
    pub(super) fn look_across(&mut self, batches: &[impl Deref<Target = Batch>]) {
        for step in STEPS {
            for batch in batches.iter().filter(|batch| (1..OWN_WINDOW_MIN).contains(&batch.input.len())) {
                self.db.select(self.core.clients[batch.client].db);
                self.take_step(step, batch, 0..batch.input.len());
            }
        }
        self.read_clock();
    }

    /// Just before request `current` runs.
    #[inline(always)]
    pub(super) fn look_along(&mut self, batch: &Batch, current: usize) {
        if current.is_multiple_of(WINDOW) && batch.input.len() >= OWN_WINDOW_MIN {
            let window = current..batch.input.len().min(current + WINDOW);
            STEPS.into_iter().for_each(|step| self.take_step(step, batch, window.clone()));
            // The wait is not the next command's to answer for.
            self.core.timer.read();
        }
    }

    /// `requests` is not empty.
    fn take_step(&self, step: Step, batch: &Batch, requests: Range<usize>) {
        let keys = self.db.database().keys();
        let args = batch.input.request(requests.start).start..batch.input.request(requests.end - 1).end;
        let hashes =
            batch.hashes[args].iter().map(|hash| hash.get()).filter(|&hash| hash != KeyHash::UNKNOWN);
        match step {
            Step::Key(Prefetch::Bucket) => hashes.for_each(|hash| keys.prefetch_bucket(hash)),
            Step::Key(Prefetch::Item) => hashes.for_each(|hash| keys.prefetch_item(hash)),
            Step::Member(step) if batch.names_members => {
                requests.for_each(|request| _ = prefetch_members(step, request, batch, keys, self.table));
            }
            Step::Member(_) => {}
        }
    }
}

#[inline]
fn prefetch_members<S>(
    step: Prefetch,
    request: usize,
    batch: &Batch,
    keys: &Dict<Entry>,
    table: &CommandTable<S>,
) -> Option<()> {
    let (listed, args) = (&table[batch.commands[request]?], batch.input.request(request));
    let members = listed.command.members?;
    let key_hash = batch.hashes[args.clone()].get(usize::from(listed.fixed_keys?.first))?.get();
    let entry = keys.guess(key_hash).filter(|entry| entry.is_boxed())?;
    members.for_each(args, |index| {
        let (member, hash) = (batch.input.arg(index), &batch.hashes[index]);
        hash.set(keys.hasher().hash_of(Key::with_hash(member, hash.get())));
        entry.prefetch_member(Key::with_hash(member, hash.get()), step);
    });
    Some(())
}
