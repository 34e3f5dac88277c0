//! Who has subscribed to what.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::push::Push;
use crate::collections::footprint::Progress;
use crate::collections::{Glob, PrefixMap};
use crate::engine::roster::registration_bytes;
use crate::engine::{ClientId, Clients};
use crate::resp::Reply;
use crate::sys::Mover;

type Name = Arc<[u8]>;

/// Getting back to a place in a map means walking there, so each visit does many.
const NAMES_PER_COMPACTION: usize = 256;
/// Each subscriber has to be given a name that has moved.
const MOVED_SUBSCRIBERS_MAX: usize = 8;

/// What can be subscribed to. The three do not share names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Channel,
    Pattern,
    ShardChannel,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::ShardChannel];
}

#[derive(Default)]
pub struct PubSub {
    /// By topic.
    subscribers: [HashMap<Name, BTreeSet<ClientId>>; 3],
    /// The patterns, under the text before their first wildcard.
    patterns: PrefixMap<HashMap<Name, Glob>>,
    /// For each client that has any.
    subscriptions: HashMap<ClientId, Subscriptions>,
    scratch: Reply,
}

#[derive(Default)]
struct Subscriptions {
    /// By topic.
    names: [HashSet<Name>; 3],
    bytes: usize,
}

impl PubSub {
    pub fn client_count(&self) -> usize {
        self.subscriptions.len()
    }

    pub fn is_subscriber(&self, client: ClientId) -> bool {
        self.subscriptions.contains_key(&client)
    }

    /// The names that have subscribers.
    pub fn names(&self, topic: Topic) -> impl ExactSizeIterator<Item = &[u8]> {
        self.subscribers[topic as usize].keys().map(|name| &**name)
    }

    pub fn subscriber_count(&self, topic: Topic, name: &[u8]) -> usize {
        self.subscribers[topic as usize].get(name).map_or(0, BTreeSet::len)
    }

    pub fn subscriptions(&self, client: ClientId, topic: Topic) -> impl Iterator<Item = &Name> {
        self.subscriptions.get(&client).into_iter().flat_map(move |own| &own.names[topic as usize])
    }

    pub fn subscription_count(&self, client: ClientId, topic: Topic) -> usize {
        self.subscriptions.get(&client).map_or(0, |own| own.names[topic as usize].len())
    }

    pub(in crate::engine) fn bytes_for(&self, client: ClientId) -> usize {
        self.subscriptions.get(&client).map_or(0, |own| own.bytes)
    }

    pub fn subscribe(&mut self, client: ClientId, topic: Topic, name: &[u8]) {
        let entry = self.subscribers[topic as usize].entry(name.into());
        let name = Arc::clone(entry.key());
        let subscribers = entry.or_default();
        if topic == Topic::Pattern && subscribers.is_empty() {
            let glob = Glob::new(&name);
            self.patterns.get_or_default(glob.literal_prefix()).insert(Arc::clone(&name), glob);
        }
        subscribers.insert(client);
        let (own, bytes) = (self.subscriptions.entry(client).or_default(), registration_bytes(&name));
        if own.names[topic as usize].insert(name) {
            own.bytes += bytes;
        }
    }

    pub fn unsubscribe(&mut self, client: ClientId, topic: Topic, name: &[u8]) {
        let Some(own) = self.subscriptions.get_mut(&client) else { return };
        if !own.names[topic as usize].remove(name) {
            return;
        }
        own.bytes -= registration_bytes(name);
        if own.names.iter().all(HashSet::is_empty) {
            self.subscriptions.remove(&client);
        }
        let subscribers =
            self.subscribers[topic as usize].get_mut(name).expect("both sides are kept in step");
        subscribers.remove(&client);
        if subscribers.is_empty() {
            self.subscribers[topic as usize].remove(name);
            if topic == Topic::Pattern {
                self.drop_pattern(name);
            }
        }
    }

    pub fn unsubscribe_from_all(&mut self, client: ClientId) {
        for topic in Topic::ALL {
            for name in self.subscriptions(client, topic).cloned().collect::<Vec<_>>() {
                self.unsubscribe(client, topic, &name);
            }
        }
    }

    /// Whether a message on some ordinary channel could reach anyone.
    pub fn has_listeners(&self) -> bool {
        !self.subscribers[Topic::Channel as usize].is_empty() || !self.patterns.is_empty()
    }

    /// Returns how many times the message was delivered.
    pub fn publish(&mut self, channel: &[u8], message: &[u8], clients: &mut Clients) -> usize {
        let Self { subscribers: [channels, patterns, _], patterns: index, scratch, .. } = self;
        let mut count = deliver(channels.get(channel), &[b"message", channel, message], scratch, clients);
        // In Redis no pattern but the empty one matches the empty channel.
        let matches =
            |(name, glob): &(&Name, &Glob)| glob.matches(channel) && (name.is_empty() || !channel.is_empty());
        for (pattern, _) in index.candidates(channel).flatten().filter(matches) {
            count +=
                deliver(patterns.get(pattern), &[b"pmessage", pattern, channel, message], scratch, clients);
        }
        count
    }

    pub fn publish_to_shard(&mut self, channel: &[u8], message: &[u8], clients: &mut Clients) -> usize {
        let subscribers = self.subscribers[Topic::ShardChannel as usize].get(channel);
        deliver(subscribers, &[b"smessage", channel, message], &mut self.scratch, clients)
    }

    /// Moves the stray names among the next few channels.
    pub(in crate::engine) fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        let topics = [Topic::Channel, Topic::ShardChannel].into_iter();
        let all =
            topics.flat_map(|topic| self.subscribers[topic as usize].iter().map(move |entry| (topic, entry)));
        let mut next = all.skip(progress.index()).take(NAMES_PER_COMPACTION).peekable();
        next.peek()?;
        let quiet = next.filter(|(_, (_, subscribers))| subscribers.len() <= MOVED_SUBSCRIBERS_MAX);
        let moved: Vec<_> =
            quiet.filter_map(|(topic, (name, _))| Some((topic, mover.renewed(name)?))).collect();
        for (topic, name) in moved {
            let subscribers = self.subscribers[topic as usize].remove(&name).expect("it has just been seen");
            for client in &subscribers {
                let own = self.subscriptions.get_mut(client).expect("both sides are kept in step");
                own.names[topic as usize].replace(Arc::clone(&name));
            }
            self.subscribers[topic as usize].insert(name, subscribers);
        }
        Some(Progress(progress.0 + NAMES_PER_COMPACTION as u128))
    }

    fn drop_pattern(&mut self, name: &[u8]) {
        let glob = Glob::new(name);
        if let Some(globs) = self.patterns.get_mut(glob.literal_prefix()) {
            globs.remove(name);
            if globs.is_empty() {
                self.patterns.remove(glob.literal_prefix());
            }
        }
    }
}

fn deliver(
    subscribers: Option<&BTreeSet<ClientId>>,
    parts: &[&[u8]],
    scratch: &mut Reply,
    clients: &mut Clients,
) -> usize {
    let Some(subscribers) = subscribers else { return 0 };
    let push = Push::new(parts, scratch);
    subscribers.iter().for_each(|&client| push.send(client, clients));
    scratch.clear();
    subscribers.len()
}
