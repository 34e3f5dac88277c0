//! Choosing the key to evict.
//!
//! Each eviction looks at a few more keys, and a small pool keeps the worthiest victims seen so far.
//! The pool holds slots and not names. What a slot holds when its turn comes is judged again, and
//! any key that is found there and is as good a victim will do.

use super::disposal::Reason;
use super::usage::{Measure, Usage};
use super::{DbIndex, Event, Keyspace};
use crate::collections::dict::{Among, Spot};
use crate::config::MaxmemoryPolicy;
use crate::sys::UnixMillis;
use crate::value::Entry;

const POOL_SIZE: usize = 16;
/// Keys with deadlines may hide among millions of buckets whose bounds are stale, or are for hash fields.
const STEPS_PER_SAMPLE_MAX: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    Done,
    /// A key may go, but none has been found yet.
    Searching,
    Impossible,
}

#[derive(Clone, Copy)]
struct Candidate {
    /// The highest goes first.
    score: u64,
    db: DbIndex,
    spot: Spot,
}

#[derive(Default)]
pub(super) struct Pool {
    /// By rising score.
    candidates: Vec<Candidate>,
    /// The first to be offered wins a tie, so that database's keys are offered last the next time.
    last_victim: DbIndex,
}

#[derive(Clone, Copy)]
enum Preference {
    LeastUsed,
    SoonestToExpire,
    Any,
}

#[derive(Clone, Copy)]
struct Policy {
    among: Among,
    preference: Preference,
}

impl Keyspace {
    /// Deletes one key, having looked at about `samples` more in each database.
    pub fn evict(&mut self, policy: MaxmemoryPolicy, samples: usize) -> Eviction {
        let Some(policy) = Policy::new(policy).filter(|&policy| self.fill_pool(policy, samples)) else {
            return Eviction::Impossible;
        };
        while let Some(Candidate { score, db, spot }) = self.pool.candidates.pop() {
            let keys = &self.databases[db.number()].keys;
            if let Some(entry) =
                keys.at_spot(spot).filter(|entry| policy.score(entry, &self.usage) >= Some(score))
            {
                let place = keys.place_of(entry);
                let entry = self.databases[db.number()].remove(place);
                self.journal.record(db, entry.key(), Event::EVICTED, 0);
                self.disposal.discard(entry, Reason::Eviction);
                self.stats.evicted += 1;
                self.pool.last_victim = db;
                return Eviction::Done;
            }
        }
        Eviction::Searching
    }

    /// Returns whether there is any key that the policy may evict.
    fn fill_pool(&mut self, policy: Policy, samples: usize) -> bool {
        let (mut has_any, first) = (false, self.pool.last_victim.0 + 1);
        for db in (first..self.databases.len() as u32).chain(0..first).map(DbIndex) {
            let database = &mut self.databases[db.number()];
            let eligible =
                if policy.among == Among::All { database.keys.len() } else { database.keys_with_deadline() };
            let (mut seen, mut steps) = (0, 0);
            while seen < samples.min(eligible) && steps < samples * STEPS_PER_SAMPLE_MAX {
                database.keys.sample(&mut database.hand, policy.among, |spot, entry| {
                    if let Some(score) = policy.score(entry, &self.usage) {
                        self.pool.offer(Candidate { score, db, spot });
                        seen += 1;
                    }
                });
                steps += 1;
            }
            has_any |= eligible > 0;
        }
        has_any
    }
}

impl Pool {
    /// Scores under one policy mean nothing under another.
    pub fn clear(&mut self) {
        self.candidates.clear();
    }

    #[inline]
    fn offer(&mut self, candidate: Candidate) {
        let candidates = &mut self.candidates;
        if candidates.len() < POOL_SIZE {
            candidates.insert(candidates.partition_point(|other| other.score < candidate.score), candidate);
        } else if candidate.score > candidates[0].score {
            let mut index = 0;
            while let Some(&next) = candidates.get(index + 1).filter(|next| next.score < candidate.score) {
                candidates[index] = next;
                index += 1;
            }
            candidates[index] = candidate;
        }
    }
}

impl Policy {
    fn new(policy: MaxmemoryPolicy) -> Option<Self> {
        use MaxmemoryPolicy::*;
        let (among, preference) = match policy {
            NoEviction => return None,
            AllKeysLru | AllKeysLrm | AllKeysLfu => (Among::All, Preference::LeastUsed),
            AllKeysRandom => (Among::All, Preference::Any),
            VolatileLru | VolatileLrm | VolatileLfu => (Among::ItemsWithDeadlines, Preference::LeastUsed),
            VolatileRandom => (Among::ItemsWithDeadlines, Preference::Any),
            VolatileTtl => (Among::ItemsWithDeadlines, Preference::SoonestToExpire),
        };
        Some(Self { among, preference })
    }

    /// `None` for a key that must stay.
    #[inline(always)]
    fn score(self, entry: &Entry, usage: &Usage) -> Option<u64> {
        let deadline = match self.among {
            Among::All => UnixMillis::NEVER,
            Among::ItemsWithDeadlines => entry.deadline()?,
        };
        Some(match (self.preference, usage.measure()) {
            (Preference::LeastUsed, Measure::Frequency) => (u8::MAX - usage.frequency(entry.access())).into(),
            (Preference::LeastUsed, _) => usage.idle_time(entry.access()).as_secs(),
            (Preference::SoonestToExpire, _) => i64::MAX.abs_diff(deadline.0),
            (Preference::Any, _) => 0,
        })
    }
}
