//! Client-side caching: telling clients when what they may have cached has changed.
//!
//! By default the server remembers which clients have read each key, tells them once when it
//! changes, and forgets it. In broadcast mode it remembers only prefixes, and tells of every change
//! under them. Keys are tracked by name alone, whatever their database.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rand::Rng;

use crate::collections::dict::Item;
use crate::collections::{Dict, Hasher, Key, PrefixMap};
use crate::engine::client::Modes;
use crate::engine::{ClientId, Clients, Serial};
use crate::resp::Reply;

type Name = Box<[u8]>;

const RESP2_CHANNEL: &str = "__redis__:invalidate";
const READERS_AT_FIRST_PRUNING: usize = 32;

/// How one client is tracked.
#[derive(Debug, Default)]
pub struct Tracker {
    pub mode: TrackingMode,
    /// The client that gets the invalidations in this one's place.
    pub redirect: Option<Serial>,
    pub redirect_is_broken: bool,
    /// It is not told of its own writes.
    pub no_loop: bool,
    pub caching: Caching,
    pub prefixes: BTreeSet<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TrackingMode {
    #[default]
    AllReads,
    OptIn,
    OptOut,
    Broadcast,
}

/// `CLIENT CACHING` makes an exception to the mode for the next request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Caching {
    #[default]
    AsUsual,
    ExceptionForNext,
    Exception,
}

/// A key and its readers. Those that have left are dropped each time their number has doubled.
struct Readers {
    key: Name,
    serials: BTreeSet<Serial>,
    next_pruning: usize,
}

impl Item for Box<Readers> {
    fn key(&self) -> &[u8] {
        &self.key
    }

    fn prefetch(&self) {}
}

pub struct Tracking {
    trackers: HashMap<ClientId, Tracker>,
    keys: Dict<Box<Readers>>,
    reader_count: usize,
    prefixes: PrefixMap<BTreeMap<Name, BTreeSet<ClientId>>>,
    /// By prefix, the keys that have changed since the last broadcast, with their last writers.
    changed: BTreeMap<Name, BTreeMap<Name, Option<ClientId>>>,
}

impl Tracking {
    pub fn new(hasher: Hasher) -> Self {
        let (trackers, prefixes, changed) = Default::default();
        Self { trackers, keys: Dict::new(hasher), reader_count: 0, prefixes, changed }
    }

    pub fn client_count(&self) -> usize {
        self.trackers.len()
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    pub fn reader_count(&self) -> usize {
        self.reader_count
    }

    pub fn prefix_count(&self) -> usize {
        self.prefixes.values().map(BTreeMap::len).sum()
    }

    pub fn is_in_use(&self) -> bool {
        !self.trackers.is_empty() || !self.keys.is_empty()
    }

    pub fn tracker(&self, client: ClientId) -> Option<&Tracker> {
        self.trackers.get(&client)
    }

    pub fn tracker_mut(&mut self, client: ClientId) -> Option<&mut Tracker> {
        self.trackers.get_mut(&client)
    }

    /// As clients are told it: -1 without tracking, and 0 without a redirection.
    pub fn redirect_number(&self, client: ClientId) -> i64 {
        self.tracker(client).map_or(-1, |tracker| tracker.redirect.unwrap_or_default().0.cast_signed())
    }

    /// Prefixes that the client has already are kept.
    pub fn start(&mut self, client: ClientId, mut tracker: Tracker) {
        for prefix in &tracker.prefixes {
            self.prefixes.get_or_default(prefix).entry(prefix.clone()).or_default().insert(client);
        }
        tracker.prefixes.extend(self.trackers.remove(&client).into_iter().flat_map(|old| old.prefixes));
        self.trackers.insert(client, tracker);
    }

    pub fn stop(&mut self, client: ClientId) {
        for prefix in self.trackers.remove(&client).into_iter().flat_map(|tracker| tracker.prefixes) {
            let group = self.prefixes.get_mut(&prefix).expect("both sides are kept in step");
            if group.get_mut(&prefix).is_some_and(|clients| clients.remove(&client) && clients.is_empty()) {
                group.remove(&prefix);
            }
            if group.is_empty() {
                self.prefixes.remove(&prefix);
            }
        }
    }

    /// Whether the keys that `client` reads now are to be remembered.
    pub(in crate::engine) fn follows_reads_of(&self, client: ClientId) -> bool {
        self.tracker(client).is_some_and(|tracker| match tracker.mode {
            TrackingMode::AllReads => true,
            TrackingMode::OptIn => tracker.caching != Caching::AsUsual,
            TrackingMode::OptOut => tracker.caching == Caching::AsUsual,
            TrackingMode::Broadcast => false,
        })
    }

    pub(in crate::engine) fn remember(&mut self, key: &[u8], reader: Serial, clients: &Clients) {
        let key = self.keys.hasher().hashed(Key::new(key));
        let place = match self.keys.find(key) {
            Some((place, _)) => place,
            None => {
                let (serials, next_pruning) = (BTreeSet::new(), READERS_AT_FIRST_PRUNING);
                self.keys.insert_new(key, Box::new(Readers { key: key.bytes.into(), serials, next_pruning }))
            }
        };
        let Readers { serials, next_pruning, .. } = &mut *self.keys[place];
        self.reader_count -= serials.len();
        if serials.insert(reader) && serials.len() >= *next_pruning {
            serials.retain(|&serial| clients.with_serial(serial).is_some());
            *next_pruning = READERS_AT_FIRST_PRUNING.max(2 * serials.len());
        }
        self.reader_count += serials.len();
    }

    /// `writer` is `None` when the server itself has changed the key.
    pub(in crate::engine) fn invalidate(
        &mut self,
        key: &[u8],
        writer: Option<ClientId>,
        clients: &mut Clients,
    ) {
        for prefix in
            self.prefixes.candidates(key).flat_map(BTreeMap::keys).filter(|prefix| key.starts_with(prefix))
        {
            self.changed.entry(prefix.clone()).or_default().insert(key.into(), writer);
        }
        self.forget_key(key, writer, clients);
    }

    /// Tells every tracked client to empty its cache.
    pub(in crate::engine) fn invalidate_all(&mut self, clients: &mut Clients) {
        (self.keys, self.reader_count) = (Dict::new(*self.keys.hasher()), 0);
        for (&client, tracker) in &mut self.trackers {
            tracker.send(client, clients, Reply::null);
        }
    }

    /// Invalidates keys at random until no more than `keys_max` are tracked, or `steps` have gone.
    pub(in crate::engine) fn shrink(
        &mut self,
        keys_max: usize,
        steps: usize,
        rng: &mut impl Rng,
        clients: &mut Clients,
    ) {
        for _ in 0..self.excess(keys_max).min(steps) {
            let key = self.keys.random(rng).expect("there are too many").key().to_vec();
            self.forget_key(&key, None, clients);
        }
    }

    /// Zero means no limit.
    pub(in crate::engine) fn excess(&self, keys_max: usize) -> usize {
        if keys_max == 0 { 0 } else { self.keys.len().saturating_sub(keys_max) }
    }

    /// Sends one message for each prefix under which keys have changed.
    pub(in crate::engine) fn broadcast(&mut self, clients: &mut Clients) {
        for (prefix, keys) in std::mem::take(&mut self.changed) {
            for &client in
                self.prefixes.get_mut(&prefix).and_then(|group| group.get(&prefix)).into_iter().flatten()
            {
                let tracker = self.trackers.get_mut(&client).expect("only a tracked client has prefixes");
                let may_know = |key| clients[client].restrictions().is_none_or(|user| user.may_read(key));
                let news: Vec<_> = keys
                    .iter()
                    .filter(|(key, writer)| tracker.hears(client, **writer) && may_know(key))
                    .collect();
                if !news.is_empty() {
                    tracker.send(client, clients, |reply| reply.bulks(news.iter().map(|(key, _)| key)));
                }
            }
        }
    }

    fn forget_key(&mut self, key: &[u8], writer: Option<ClientId>, clients: &mut Clients) {
        let Some(readers) = self.keys.remove(Key::new(key)) else { return };
        self.reader_count -= readers.serials.len();
        for reader in readers.serials {
            if let Some(client) = clients.with_serial(reader)
                && let Some(tracker) = self.trackers.get_mut(&client)
                && tracker.mode != TrackingMode::Broadcast
                && tracker.hears(client, writer)
            {
                tracker.send(client, clients, |reply| reply.bulks([key]));
            }
        }
    }
}

impl Tracker {
    fn hears(&self, client: ClientId, writer: Option<ClientId>) -> bool {
        !self.no_loop || writer != Some(client)
    }

    fn send(&mut self, client: ClientId, clients: &mut Clients, write_keys: impl FnOnce(&mut Reply)) {
        let listener =
            |serial| clients.with_serial(serial).filter(|&it| !clients[it].is_ending()).ok_or(serial);
        let receiver = match self.redirect.map(listener) {
            None => client,
            Some(Ok(receiver)) => receiver,
            Some(Err(Serial(gone))) => {
                self.redirect_is_broken = true;
                if clients[client].speaks_resp3() {
                    let reply = clients.reply_to(client);
                    reply.push(2);
                    reply.field("tracking-redir-broken").integer(gone);
                }
                return;
            }
        };
        // RESP2 has no way to interrupt a client, unless that is listening for messages anyway.
        if clients[receiver].speaks_resp3() {
            clients.reply_to(receiver).push(2);
            write_keys(clients.reply_to(receiver).field("invalidate"));
        } else if self.redirect.is_some() && clients[receiver].modes.contains(Modes::SUBSCRIBED) {
            clients.reply_to(receiver).push(3);
            write_keys(clients.reply_to(receiver).field("message").field(RESP2_CHANNEL));
        }
    }
}
