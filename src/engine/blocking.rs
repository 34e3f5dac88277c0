//! Clients that wait for keys. One mechanism serves every blocking command.
//!
//! A blocked request is kept whole. After each unit of writes, the requests that wait for a changed
//! key simply run again, oldest first, so no command needs a second version of itself for waking.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::client::State;
use super::command::Flag;
use super::request::OwnedRequest;
use super::roster::registration_bytes;
use super::{ClientId, Conditions, Context, Ending, Error, ReplyMode, Request};
use crate::collections::Key;
use crate::keyspace::{Change, DbIndex, Journal, Listener};
use crate::resp::Reply;
use crate::sys::{Ticks, UnixMillis};
use crate::value::{Entry, Kind};

/// What a command waits for.
#[derive(Clone, Copy)]
pub struct Awaited<'a> {
    pub keys: &'a [&'a [u8]],
    pub wake: Wake,
    /// [`UnixMillis::NEVER`] to wait for ever.
    pub until: UnixMillis,
    /// The reply where waiting is not allowed. A time-out always gives a null array.
    pub nothing: fn(&mut Reply),
}

/// After which changes to a key a request runs again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// Those that leave a value of this kind.
    Holding(Kind),
    /// Any, its deletion included.
    Always,
}

pub struct Wait {
    request: OwnedRequest,
    db: DbIndex,
    keys: BTreeSet<Box<[u8]>>,
    wake: Wake,
    until: UnixMillis,
    nothing: fn(&mut Reply),
    bytes: usize,
    /// When the request runs again even if no key has changed.
    pub(super) retry: UnixMillis,
}

impl Wait {
    pub(super) fn new(awaited: Awaited, db: DbIndex, request: OwnedRequest) -> Self {
        let Awaited { keys, wake, until, nothing } = awaited;
        let bytes = request.size() + keys.iter().map(|key| registration_bytes(key)).sum::<usize>();
        let keys = keys.iter().map(|&key| key.into()).collect();
        Self { request, db, keys, wake, until, nothing, bytes, retry: UnixMillis::NEVER }
    }
}

/// A place in the order of arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket(u64);

#[derive(Default)]
struct Queue {
    clients: BTreeMap<Ticket, ClientId>,
    /// How many of them wake always. Without any, a missing key ends the round at once.
    restless: usize,
    is_ready: bool,
}

#[derive(Default)]
pub struct Blocked {
    waits: HashMap<ClientId, (Ticket, Wait)>,
    queues: BTreeMap<DbIndex, HashMap<Box<[u8]>, Queue>>,
    timeouts: BTreeSet<(UnixMillis, ClientId)>,
    retries: BTreeMap<(UnixMillis, Ticket), ClientId>,
    ready_keys: VecDeque<(DbIndex, Box<[u8]>)>,
    keyless: BTreeMap<Ticket, ClientId>,
    progress: u64,
    next_ticket: Ticket,
}

impl Blocked {
    pub fn client_count(&self) -> usize {
        self.waits.len()
    }

    /// In order of arrival.
    pub fn clients(&self) -> Vec<ClientId> {
        let by_ticket: BTreeMap<_, _> =
            self.waits.iter().map(|(&client, &(ticket, _))| (ticket, client)).collect();
        by_ticket.into_values().collect()
    }

    /// The memory that a client's wait takes.
    pub(super) fn bytes_for(&self, client: ClientId) -> usize {
        self.waits.get(&client).map_or(0, |(_, wait)| wait.bytes)
    }

    pub fn timeout_count(&self) -> usize {
        self.timeouts.len()
    }

    pub fn key_count(&self) -> usize {
        self.queues.values().map(HashMap::len).sum()
    }

    /// How many keys have a client that wakes if they are deleted.
    pub fn restless_key_count(&self) -> usize {
        self.queues.values().flat_map(HashMap::values).filter(|queue| queue.restless > 0).count()
    }

    pub(super) fn next_timeout(&self) -> UnixMillis {
        self.timeouts.first().map_or(UnixMillis::NEVER, |(until, _)| until.plus_millis(1))
    }

    pub(super) fn next_retry(&self) -> UnixMillis {
        self.retries.first_key_value().map_or(UnixMillis::NEVER, |((time, _), _)| *time)
    }

    #[inline]
    pub(super) fn has_ready_keys(&self) -> bool {
        !self.ready_keys.is_empty()
    }

    pub(super) fn note(&mut self, change: Change) {
        let db = change.db();
        let Some(queues) = self.queues.get_mut(&db) else { return };
        let mut make_ready = |key: &[u8], queue: &mut Queue| {
            if !std::mem::replace(&mut queue.is_ready, true) {
                self.ready_keys.push_back((db, key.into()));
            }
        };
        match change {
            Change::Key { event, .. } if !event.wakes => {}
            Change::Key { key, .. } => {
                queues.get_mut(key).into_iter().for_each(|queue| make_ready(key, queue))
            }
            Change::Database(_) => queues.iter_mut().for_each(|(key, queue)| make_ready(key, queue)),
        }
    }

    /// Drops every trace of a client.
    pub(super) fn forget(&mut self, client: ClientId, journal: &mut Journal) {
        if let Some((ticket, wait)) = self.waits.remove(&client) {
            self.leave_queues(client, ticket, &wait, journal);
        }
    }

    fn add(&mut self, client: ClientId, wait: Wait, journal: &mut Journal) {
        let ticket = self.next_ticket;
        self.next_ticket.0 += 1;
        for key in &wait.keys {
            let queue = self.queues.entry(wait.db).or_default().entry(key.clone()).or_default();
            queue.clients.insert(ticket, client);
            queue.restless += usize::from(wait.wake == Wake::Always);
        }
        if wait.keys.is_empty() {
            self.keyless.insert(ticket, client);
        }
        if wait.until != UnixMillis::NEVER {
            self.timeouts.insert((wait.until, client));
        }
        self.keep(client, ticket, wait);
        journal.set_listening(Listener::BLOCKED_CLIENTS, true);
    }

    fn keep(&mut self, client: ClientId, ticket: Ticket, wait: Wait) {
        if wait.retry != UnixMillis::NEVER {
            self.retries.insert((wait.retry, ticket), client);
        }
        self.waits.insert(client, (ticket, wait));
    }

    fn leave_queues(&mut self, client: ClientId, ticket: Ticket, wait: &Wait, journal: &mut Journal) {
        if let Some(queues) = self.queues.get_mut(&wait.db) {
            for key in &wait.keys {
                let queue = queues.get_mut(key).expect("a blocked client is in the queue of each key");
                queue.clients.remove(&ticket);
                queue.restless -= usize::from(wait.wake == Wake::Always);
                if queue.clients.is_empty() {
                    queues.remove(key);
                }
            }
            if queues.is_empty() {
                self.queues.remove(&wait.db);
            }
        }
        self.timeouts.remove(&(wait.until, client));
        self.keyless.remove(&ticket);
        self.retries.remove(&(wait.retry, ticket));
        journal.set_listening(Listener::BLOCKED_CLIENTS, !self.queues.is_empty());
    }

    fn queue(&mut self, db: DbIndex, key: &[u8]) -> Option<&mut Queue> {
        self.queues.get_mut(&db)?.get_mut(key)
    }
}

impl<S> Context<'_, S> {
    /// As `execute`, where waiting is not allowed: in a transaction, a script or a replay.
    #[inline(never)]
    pub fn execute_at_once(&mut self, client: ClientId, request: Request, reply: &mut Reply) {
        self.core.nesting += 1;
        if let Some(wait) = self.execute(client, request, reply) {
            (wait.nothing)(reply);
            self.count_call(client, &wait);
        }
        self.core.nesting -= 1;
    }

    /// Runs the requests that wait for no key again, if `progress` is not what it was last time.
    pub fn retry_keyless(&mut self, progress: u64) {
        if std::mem::replace(&mut self.core.blocked.progress, progress) != progress {
            for client in self.core.blocked.keyless.values().copied().collect::<Vec<_>>() {
                self.offer(client, None);
            }
        }
    }

    /// As `unblock`, on another client's word. False unless it is in a command that can time out.
    pub fn interrupt(&mut self, client: ClientId, error: Option<Error>) -> bool {
        let command = self.core.blocked.waits.get(&client).and_then(|(_, wait)| wait.request.command);
        if !command.is_some_and(|command| self.table[command].flags.contains(Flag::Blocking)) {
            return false;
        }
        match (&mut self.core.clients[client].waits_until, error) {
            // Such a request words its own time-out.
            (Some(until), None) => {
                *until = UnixMillis(0);
                self.run_again(client);
            }
            (_, error) => self.unblock(client, error),
        }
        true
    }

    /// Ends any wait of a client with `error`, or else as a time-out.
    pub fn unblock(&mut self, client: ClientId, error: Option<Error>) {
        let Some((ticket, wait)) = self.core.blocked.waits.remove(&client) else { return };
        self.answer(client, |context, reply| match &error {
            Some(error) => context.core.stats.report_error(error, reply),
            None => reply.null_array(),
        });
        if let Some(command) = wait.request.command {
            self.core.stats.commands[command.index()].failed += u64::from(error.is_some());
        }
        self.count_call(client, &wait);
        self.resume(client, ticket, &wait);
    }

    /// Runs `work` with the reply of a blocked client, who may have turned its replies off.
    fn answer<R>(&mut self, client: ClientId, work: impl FnOnce(&mut Self, &mut Reply) -> R) -> R {
        self.with_client(client, |context, reply| {
            let (mark, result) = (reply.mark(), work(context, reply));
            if context.core.clients[client].reply_mode() == ReplyMode::Off {
                reply.rewind(mark);
            }
            result
        })
    }

    #[cold]
    pub(super) fn suspend(&mut self, client: ClientId, wait: Wait) {
        self.core.clients[client].state = State::Waiting;
        self.core.blocked.add(client, wait, &mut self.db.journal);
    }

    pub(super) fn serve_blocked(&mut self) {
        while let Some((db, key)) = self.core.blocked.ready_keys.pop_front() {
            // The key may have expired during the long transaction that wrote it.
            self.read_clock();
            let Some(queue) = self.core.blocked.queue(db, &key) else { continue };
            queue.is_ready = false;
            let mut next = Ticket(0);
            loop {
                let kind = self.db.within(db, |db| db.peek(Key::new(&key)).map(Entry::kind));
                let queue =
                    self.core.blocked.queue(db, &key).filter(|queue| kind.is_some() || queue.restless > 0);
                let Some((&ticket, &client)) = queue.and_then(|queue| queue.clients.range(next..).next())
                else {
                    break;
                };
                next = Ticket(ticket.0 + 1);
                self.offer(client, kind);
            }
        }
    }

    /// Runs a blocked request again if it cares for a key that now holds `kind`.
    fn offer(&mut self, client: ClientId, kind: Option<Kind>) {
        let wake = self.core.blocked.waits[&client].1.wake;
        if wake != Wake::Always && Some(wake) != kind.map(Wake::Holding) {
            return;
        }
        // What is popped for a client that has gone would be lost. A stream keeps its entries.
        if kind != Some(Kind::Stream) && !self.host.is_connected(client) {
            return self.close(client, Ending::AfterReplies);
        }
        self.run_again(client);
        self.core.stream.finish_unit();
    }

    fn run_again(&mut self, client: ClientId) {
        let (ticket, wait) = self.core.blocked.waits.remove(&client).expect("it was just seen");
        self.core.timer.read();
        let again = self.answer(client, |context, reply| {
            wait.request.lend(|request| context.execute_again(client, request, reply))
        });
        if let Some(again) = again {
            self.core.blocked.retries.remove(&(wait.retry, ticket));
            self.core.blocked.keep(client, ticket, Wait { retry: again.retry, ..wait });
        } else {
            self.resume(client, ticket, &wait);
        }
    }

    /// The client's rights may have changed while it waited.
    fn execute_again(&mut self, client: ClientId, request: Request, reply: &mut Reply) -> Option<Box<Wait>> {
        let Err(error) = self.authorize(client, request) else { return self.execute(client, request, reply) };
        self.core.stats.report_refusal(request.command, &error, reply);
        None
    }

    /// A retry may write, so it waits for the end of a pause.
    pub(super) fn next_retry(&self) -> UnixMillis {
        let is_paused = self.core.conditions.contains(Conditions::PAUSED);
        if is_paused { UnixMillis::NEVER } else { self.core.blocked.next_retry() }
    }

    pub(super) fn retry_blocked(&mut self) {
        while self.next_retry() <= self.db.now() {
            let (_, client) = self.core.blocked.retries.pop_first().expect("one is due");
            self.offer(client, None);
            self.serve_blocked();
        }
    }

    pub(super) fn time_out_blocked(&mut self) {
        while self.core.blocked.next_timeout() <= self.db.now() {
            let (_, client) = self.core.blocked.timeouts.pop_first().expect("one is due");
            self.unblock(client, None);
        }
    }

    fn resume(&mut self, client: ClientId, ticket: Ticket, wait: &Wait) {
        self.core.blocked.leave_queues(client, ticket, wait, &mut self.db.journal);
        self.core.clients[client].waits_until = None;
        self.core.clients.resume(client);
    }

    /// For a request that is answered without running again.
    fn count_call(&mut self, client: ClientId, wait: &Wait) {
        self.core.clients[client].commands_run += 1;
        if let Some(command) = wait.request.command {
            self.core.stats.commands[command.index()]
                .count_call(Ticks::default(), self.core.config.latency_tracking);
        }
    }
}
