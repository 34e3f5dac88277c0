//! `SLOWLOG`: the latest commands that took long.

use std::collections::VecDeque;
use std::time::Duration;

use crate::config::Config;
use crate::engine::command::Listed;
use crate::engine::{ClientId, Context};
use crate::sys::UnixMillis;

pub struct Entry {
    pub id: u64,
    pub time: UnixMillis,
    pub duration: Duration,
    pub args: Vec<Vec<u8>>,
    pub address: String,
    pub client_name: Box<[u8]>,
}

#[derive(Default)]
pub struct SlowLog {
    /// Newest first.
    pub entries: VecDeque<Entry>,
    next_id: u64,
}

/// All slow calls, whether or not the log still has them.
#[derive(Clone, Copy, Debug, Default)]
pub struct SlowTotals {
    pub count: u64,
    pub time: Duration,
    pub longest: Duration,
}

impl SlowTotals {
    pub fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            time: self.time + other.time,
            longest: self.longest.max(other.longest),
        }
    }
}

impl<S> Context<'_, S> {
    pub(super) fn log_slow(
        &mut self,
        client: ClientId,
        listed: &Listed<S>,
        args: &[&[u8]],
        duration: Duration,
        time: UnixMillis,
    ) {
        let core = &mut *self.core;
        if core.config.slowlog_max_len == 0 {
            return core.observers.slow_log.entries.clear();
        }
        let totals = &mut core.stats.commands[listed.id.index()].slow;
        *totals = totals.plus(SlowTotals { count: 1, time: duration, longest: duration });
        let (address, client_name) = (core.address_of(client), core.clients[client].labels.name.clone());
        let (log, args) =
            (&mut core.observers.slow_log, abridge(&super::redacted(listed, args), &core.config));
        log.entries.push_front(Entry { id: log.next_id, time, duration, args, address, client_name });
        log.entries.truncate(core.config.slowlog_max_len);
        log.next_id += 1;
    }
}

fn abridge(args: &[&[u8]], config: &Config) -> Vec<Vec<u8>> {
    let shorten = |arg: &&[u8]| match arg.split_at_checked(config.slowlog_entry_max_string_len) {
        Some((start, rest @ [_, ..])) => {
            [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
        }
        _ => arg.to_vec(),
    };
    if args.len() <= config.slowlog_entry_max_argc {
        return args.iter().map(shorten).collect();
    }
    let (kept, rest) = args.split_at(config.slowlog_entry_max_argc - 1);
    kept.iter().map(shorten).chain([format!("... ({} more arguments)", rest.len()).into()]).collect()
}
