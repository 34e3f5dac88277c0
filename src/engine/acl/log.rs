//! `ACL LOG`: the latest denials, with repeats counted together.

use std::collections::VecDeque;
use std::time::Duration;

use crate::sys::UnixMillis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Password,
    Command,
    Key,
    Channel,
    Certificate,
}

impl Reason {
    /// Each with its name in `INFO`.
    pub const COUNTED: [(Self, &str); 5] = [
        (Self::Password, "auth"),
        (Self::Command, "cmd"),
        (Self::Key, "key"),
        (Self::Channel, "channel"),
        (Self::Certificate, "tls_cert"),
    ];

    pub fn name(self) -> &'static str {
        ["auth", "command", "key", "channel", "tls-cert"][self as usize]
    }
}

/// Where a request came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    TopLevel,
    Transaction,
    Script,
}

impl Setting {
    pub fn name(self) -> &'static str {
        ["toplevel", "multi", "lua"][self as usize]
    }
}

#[derive(PartialEq, Eq)]
pub struct Attempt {
    pub reason: Reason,
    pub setting: Setting,
    pub object: Box<[u8]>,
    pub user: Box<[u8]>,
}

impl Attempt {
    /// A client that may do nothing else must not be able to fill the memory with names.
    const NAME_BYTES_MAX: usize = 1024;

    pub fn new(reason: Reason, setting: Setting, object: &[u8], user: &[u8]) -> Self {
        let shortened = |name: &[u8]| name[..name.len().min(Self::NAME_BYTES_MAX)].into();
        Self { reason, setting, object: shortened(object), user: shortened(user) }
    }
}

pub struct Entry {
    pub id: u64,
    pub attempt: Attempt,
    pub count: u64,
    pub first_seen: UnixMillis,
    pub last_seen: UnixMillis,
    /// The last client, as `CLIENT INFO` describes it.
    pub client: String,
}

#[derive(Default)]
pub struct Denials {
    /// Newest first.
    pub entries: VecDeque<Entry>,
    next_id: u64,
}

impl Denials {
    /// A repeat joins one of this many latest entries, if that is no older than `REPEAT_WINDOW`.
    const REPEAT_DEPTH: usize = 10;
    const REPEAT_WINDOW: Duration = Duration::from_secs(60);

    pub(super) fn add(&mut self, attempt: Attempt, client: String, now: UnixMillis, entries_max: usize) {
        let is_repeated =
            |entry: &Entry| entry.attempt == attempt && now.since(entry.last_seen) <= Self::REPEAT_WINDOW;
        let earlier = self.entries.iter().take(Self::REPEAT_DEPTH).position(is_repeated);
        let (id, count, first_seen) = match earlier.and_then(|index| self.entries.remove(index)) {
            Some(entry) => (entry.id, entry.count + 1, entry.first_seen),
            None => (self.next_id, 1, now),
        };
        self.next_id = self.next_id.max(id + 1);
        self.entries.push_front(Entry { id, attempt, count, first_seen, last_seen: now, client });
        self.entries.truncate(entries_max);
    }
}
