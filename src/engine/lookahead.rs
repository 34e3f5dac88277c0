//! Prefetching for the requests that are next, while the current one runs.
//!
//! Reaching a key costs two cache misses, one after the other: its bucket, then its entry. A member
//! of a large collection costs two more. Each step is taken a few requests before the next one
//! needs its result, so that a pipeline's misses overlap and a command finds everything in cache.
//!
//! ```text
//! requests ahead:    24             16            10               5              0
//!                key's bucket   key's entry   member's bucket   the member       run
//! ```
//!
//! All this is only a hint. If an earlier request selects another database or deletes the key,
//! the wrong lines are loaded and nothing else happens.

use std::ops::Range;

use super::Batch;
use super::command::CommandTable;
use crate::collections::{Dict, Key, KeyHash};
use crate::value::{Entry, Prefetch, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Bucket = 24,
    Entry = 16,
    MemberBucket = 10,
    Member = 5,
}

impl Step {
    pub const ALL: [Self; 4] = [Self::Bucket, Self::Entry, Self::MemberBucket, Self::Member];

    fn distance(self) -> usize {
        self as usize
    }
}

/// Takes `step` for the requests that are too near the start of the batch to get it from `advance`.
#[inline]
pub fn start<S>(step: Step, batch: &Batch, keys: &Dict<Entry>, table: &CommandTable<S>) {
    (0..step.distance().min(batch.input.len())).for_each(|index| take(step, index, batch, keys, table));
}

/// Takes each step for the request that is due for it, just before request `current` runs.
#[inline(always)]
pub fn advance<S>(current: usize, batch: &Batch, keys: &Dict<Entry>, table: &CommandTable<S>) {
    let ahead = |step: Step| {
        if current + step.distance() < batch.input.len() {
            take(step, current + step.distance(), batch, keys, table);
        }
    };
    ahead(Step::Bucket);
    ahead(Step::Entry);
    if batch.names_members {
        ahead(Step::MemberBucket);
        ahead(Step::Member);
    }
}

#[inline(always)]
fn take<S>(step: Step, request: usize, batch: &Batch, keys: &Dict<Entry>, table: &CommandTable<S>) {
    let args = batch.input.request(request);
    let hashes =
        || batch.hashes[args.clone()].iter().map(|hash| hash.get()).filter(|&hash| hash != KeyHash::UNKNOWN);
    let members = |step| {
        if batch.names_members {
            prefetch_members(step, request, args.clone(), batch, keys, table);
        }
    };
    match step {
        Step::Bucket => hashes().for_each(|hash| keys.prefetch_bucket(hash)),
        Step::Entry => hashes().for_each(|hash| keys.prefetch_item(hash)),
        Step::MemberBucket => members(Prefetch::Bucket),
        Step::Member => members(Prefetch::Item),
    }
}

fn prefetch_members<S>(
    step: Prefetch,
    request: usize,
    args: Range<usize>,
    batch: &Batch,
    keys: &Dict<Entry>,
    table: &CommandTable<S>,
) -> Option<()> {
    let listed = &table[batch.commands[request]?];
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
