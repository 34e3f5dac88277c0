//! `HOTKEYS`: the keys that cost the most time or traffic.
//!
//! Each metric has a table of bounded size, kept as Misra and Gries do: when it is full, every key's
//! credit is lowered by the median and those with none left are dropped. A key with a real share of the
//! total earns credit faster than that, so it stays; its figure is what was seen since it last came in.

use std::collections::HashMap;
use std::time::Duration;

use rand::RngExt;

use crate::engine::Context;
use crate::engine::command::Listed;
use crate::resp::encoded_len;
use crate::sys::{self, CpuTime, UnixMillis, Whose};

const KEYS_MAX: usize = 2048;
/// So that the tables' memory is bounded too. A longer key is known by its start.
const KEY_BYTES_MAX: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// In nanoseconds.
    Time,
    /// The bytes of requests and replies.
    Traffic,
}

/// What `HOTKEYS START` has asked for.
pub struct Plan {
    pub metrics: Vec<Metric>,
    pub reported_keys: usize,
    /// One command in this many is looked at.
    pub sample_ratio: u32,
    pub until: UnixMillis,
}

/// The server's running totals at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    pub time: UnixMillis,
    pub cpu: CpuTime,
    pub traffic_bytes: u64,
}

pub struct HotKeys {
    pub plan: Plan,
    pub start: Reading,
    pub end: Option<Reading>,
    /// By metric, over all commands.
    totals: [u64; 2],
    tallies: [Tally; 2],
}

impl HotKeys {
    pub fn is_active(&self) -> bool {
        self.end.is_none()
    }

    pub fn total(&self, metric: Metric) -> u64 {
        self.totals[metric as usize]
    }

    /// Heaviest first.
    pub fn top(&self, metric: Metric) -> Vec<(&[u8], u64)> {
        self.tallies[metric as usize].top(self.plan.reported_keys)
    }
}

#[derive(Default)]
struct Tally(HashMap<Box<[u8]>, Weight>);

#[derive(Clone, Copy, Default)]
struct Weight {
    seen: u64,
    credit: u64,
}

impl Tally {
    fn add(&mut self, key: &[u8], amount: u64) {
        if let Some(weight) = self.0.get_mut(key) {
            *weight = Weight { seen: weight.seen + amount, credit: weight.credit + amount };
            return;
        }
        self.0.insert(key.into(), Weight { seen: amount, credit: amount });
        if self.0.len() > KEYS_MAX {
            let mut credits: Vec<_> = self.0.values().map(|weight| weight.credit).collect();
            let median = *credits.select_nth_unstable(KEYS_MAX / 2).1;
            self.0.retain(|_, weight| weight.credit > median);
            self.0.values_mut().for_each(|weight| weight.credit -= median);
        }
    }

    fn top(&self, count: usize) -> Vec<(&[u8], u64)> {
        let mut keys: Vec<_> = self.0.iter().map(|(key, weight)| (&**key, weight.seen)).collect();
        keys.sort_unstable_by_key(|&(key, seen)| (std::cmp::Reverse(seen), key));
        keys.truncate(count);
        keys
    }
}

impl<S> Context<'_, S> {
    pub fn hot_keys_reading(&self) -> Reading {
        let traffic = self.host.traffic();
        Reading {
            time: self.db.now(),
            cpu: sys::cpu_time(Whose::Process),
            traffic_bytes: traffic.bytes_in + traffic.bytes_out,
        }
    }

    pub fn start_hot_keys(&mut self, plan: Plan) {
        let (start, totals, tallies) = (self.hot_keys_reading(), [0; 2], Default::default());
        self.core.observers.hot_keys = Some(HotKeys { plan, start, end: None, totals, tallies });
        self.core.update_observers();
    }

    /// Returns whether they were being tracked.
    pub fn stop_hot_keys(&mut self) -> bool {
        let reading = self.hot_keys_reading();
        let active = self.core.observers.hot_keys.as_mut().filter(|session| session.is_active());
        let was_active = active.map(|session| session.end = Some(reading)).is_some();
        self.core.update_observers();
        was_active
    }

    /// The chore that ends a session on time. Returns when to come again.
    pub(in crate::engine) fn time_hot_keys(&mut self) -> UnixMillis {
        let active = self.core.observers.hot_keys.as_ref().filter(|session| session.is_active());
        let until = active.map_or(UnixMillis::NEVER, |session| session.plan.until);
        if until <= self.db.now() && self.stop_hot_keys() { UnixMillis::NEVER } else { until }
    }

    /// Shares a command's cost evenly between its keys.
    pub(super) fn weigh_keys(
        &mut self,
        listed: &Listed<S>,
        args: &[&[u8]],
        duration: Duration,
        reply_bytes: usize,
    ) {
        let core = &mut *self.core;
        let Some(session) = core.observers.hot_keys.as_mut().filter(|session| session.is_active()) else {
            return;
        };
        let request_bytes = encoded_len([args.len()], args.iter().map(|arg| arg.len()));
        let costs = [duration.as_nanos() as u64, (request_bytes + reply_bytes) as u64];
        // The cost of a script or transaction includes that of its commands.
        if core.nesting == 0 {
            session.totals = [0, 1].map(|metric| session.totals[metric] + costs[metric]);
        }
        if !core.rng.random_ratio(1, session.plan.sample_ratio) {
            return;
        }
        let keys = listed.command.find_keys(args).unwrap_or_default();
        for (index, _) in &keys {
            let key = &args[*index][..args[*index].len().min(KEY_BYTES_MAX)];
            for &metric in &session.plan.metrics {
                session.tallies[metric as usize].add(key, costs[metric as usize] / keys.len() as u64);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_turns_hot_late_is_found_among_many() {
        let mut tally = Tally::default();
        for number in 0..100_000u32 {
            tally.add(&number.to_be_bytes(), 100);
            if number >= 50_000 && number % 50 == 0 {
                tally.add(b"hot", 100);
            }
            assert!(tally.0.len() <= KEYS_MAX);
        }
        let (key, seen) = tally.top(1)[0];
        assert!(key == b"hot" && (99_000..=100_000).contains(&seen), "{seen}");
    }
}
