//! Deciding whether a client's request may run now.
//!
//! Usually nothing stands in its way, and one test of two sets of flags says so. Whatever does
//! stand in the way sets a flag on the server or on the client, and has its rule here.

use super::client::{Ending, Modes, ReplyMode, State};
use super::command::{Flag, Listed, Set};
use super::messaging::Caching;
use super::request::OwnedRequest;
use super::{ClientId, Context, Error, Request, Symptom, strangers};
use crate::config::Config;
use crate::resp::Reply;

bitflags::bitflags! {
    /// States of the whole server under which requests must be screened.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Conditions: u32 {
        const PAUSED = 1;
        /// A long command is running, and lets other clients in only to be told so.
        const BUSY = 1 << 1;
        const MEMORY_LIMIT = 1 << 2;
        const LOADING = 1 << 3;
        const DISK_ERROR = 1 << 4;
        const OUTPUT_LIMIT = 1 << 5;
        const READ_ONLY = 1 << 6;
        /// A replica has lost its primary, and is not to serve what it has.
        const STALE = 1 << 7;
        const TOO_FEW_REPLICAS = 1 << 8;
        /// A replica serves its old data while it loads the new.
        const LOADING_ASIDE = 1 << 9;
        /// A test has injected some.
        const FAULTS = 1 << 10;
    }
}

impl Conditions {
    pub const ANY_LOADING: Self = Self::LOADING.union(Self::LOADING_ASIDE);
    /// The data must stand still.
    pub(super) const STOPS_EVICTION: Self = Self::PAUSED.union(Self::BUSY).union(Self::LOADING);

    /// These, with those that settings decide set to suit `config`.
    pub(super) fn under(mut self, config: &Config) -> Self {
        let is_replica = config.replicaof.is_some();
        self.set(Self::READ_ONLY, is_replica && config.replica_read_only);
        self.set(
            Self::MEMORY_LIMIT,
            config.maxmemory > 0 && !(is_replica && config.replica_ignore_maxmemory),
        );
        self.set(Self::OUTPUT_LIMIT, config.client_output_buffer_limit.normal.hard > 0);
        self
    }
}

enum Verdict {
    Run,
    Refuse(Error),
    Postpone,
    Queue(Set<Flag>),
    Disconnect,
}

const NOT_LOGGED_IN: Error = Error::new("NOAUTH Authentication required.");
const NOT_FOR_REPLICAS: Error = Error::new("ERR Replica can't interact with the keyspace");
const NOT_IN_TRANSACTION: Error = Error::new("ERR Command not allowed inside a transaction");

impl<S> Context<'_, S> {
    #[inline(always)]
    pub(super) fn must_screen(&self, client: ClientId) -> bool {
        self.core.conditions.bits() | self.core.clients[client].modes.bits() != 0
    }

    /// Refuses, postpones, queues or runs a request.
    #[inline(never)]
    pub(super) fn screen(&mut self, client: ClientId, request: Request, reply: &mut Reply) {
        if self.core.clients[client].modes.contains(Modes::REPLICA) {
            return self.hear_replica(client, request);
        }
        if self.has_outgrown_output_limit(client, reply) {
            return self.core.clients.end(client, Ending::AfterReplies);
        }
        if self.core.must_log_in(client)
            && let Err(error) = strangers::check_request(request.args)
        {
            return self.fail(client, error, reply);
        }
        let mut verdict = self.judge(client, request, reply);
        if self.core.conditions.contains(Conditions::FAULTS)
            && matches!(verdict, Verdict::Run | Verdict::Queue(_))
        {
            verdict = self.meet_faults(client, request).unwrap_or(verdict);
        }
        // Making room may have evicted keys that this client must hear of first.
        self.core.clients.catch_up(client, reply);
        if let Verdict::Postpone = verdict {
            return self.postpone(client, request);
        }
        let (mark, errors, mode) =
            (reply.mark(), self.core.stats.error_replies, self.core.clients[client].reply_mode());
        if mode == ReplyMode::SkipNext {
            self.core.clients[client].set_reply_mode(ReplyMode::On);
        }
        let listed = request.command.map(|id| &self.table[id]);
        match verdict {
            Verdict::Refuse(error) => self.refuse(client, listed, error, reply),
            Verdict::Disconnect => self.close(client, Ending::AfterReplies),
            Verdict::Queue(flags) => self.queue(client, request, flags, reply),
            Verdict::Run | Verdict::Postpone => self.run(client, request, reply),
        }
        self.end_one_time_modes(client);
        let confirms = || listed.is_some_and(|listed| listed.flags.contains(Flag::Confirms));
        if mode != ReplyMode::On && !(confirms() && self.core.stats.error_replies == errors) {
            reply.rewind(mark);
        }
    }

    /// A replica only acknowledges. Any reply would land in the midst of its stream, so it is cut off.
    fn hear_replica(&mut self, client: ClientId, request: Request) {
        let (listed, mut reply) = (request.command.map(|id| &self.table[id]), Reply::default());
        if listed.is_some_and(|listed| listed.flags.contains(Flag::OnLink)) {
            self.run(client, request, &mut reply);
        } else {
            self.refuse(client, listed, NOT_FOR_REPLICAS, &mut reply);
        }
        if !reply.is_empty() {
            let name = listed.map_or("NULL", |listed| &listed.full_name);
            let (peer, reply) = (self.core.clients[client].peer, reply.into_bytes());
            self.core.log.warning(format_args!(
                "Replica generated a reply to command '{name}', disconnecting it: {peer} was to get {}",
                String::from_utf8_lossy(reply.trim_ascii())
            ));
            self.core.clients.end(client, Ending::AtOnce);
        }
    }

    /// The host will cut such a client off, but only after a batch that could use up all memory.
    fn has_outgrown_output_limit(&self, client: ClientId, reply: &Reply) -> bool {
        if self.core.must_log_in(client) {
            return reply.copied_len() >= strangers::OUTPUT_LIMIT.hard;
        }
        self.core.conditions.contains(Conditions::OUTPUT_LIMIT)
            && reply.copied_len() >= self.core.config.client_output_buffer_limit.normal.hard
            && !self.core.clients[client].modes.contains(Modes::SUBSCRIBED)
    }

    #[inline(always)]
    fn judge(&mut self, client: ClientId, request: Request, reply: &Reply) -> Verdict {
        // A request that names no command, or has too few arguments, gets its error from running.
        let Some((listed, _)) = self.admit(request) else { return Verdict::Run };
        let flags = self.flags_of(client, listed, request);
        if let Some(error) = self.refusal(client, listed, request, flags, reply) {
            Verdict::Refuse(error)
        } else if self.core.pause.covers(flags) && !self.core.must_log_in(client) {
            // A stranger is not postponed, since what it sends meanwhile would have to be kept.
            Verdict::Postpone
        } else if self.core.clients[client].transaction().is_some() && !flags.contains(Flag::NotQueued) {
            Verdict::Queue(flags)
        } else {
            Verdict::Run
        }
    }

    /// What an injected fault makes of a request that nothing else would stop.
    #[cold]
    fn meet_faults(&mut self, client: ClientId, request: Request) -> Option<Verdict> {
        if self.core.clients[client].modes.contains(Modes::PRIMARY) {
            return None;
        }
        match self.strike(request)? {
            Symptom::Error(error) => Some(Verdict::Refuse(error)),
            Symptom::Disconnection => Some(Verdict::Disconnect),
            Symptom::Delay(delay) => {
                self.host.rig()?.delay_replies(client, delay);
                None
            }
        }
    }

    /// What this very request is, which for some commands depends on more than their names.
    fn flags_of(&mut self, client: ClientId, listed: &Listed<S>, request: Request) -> Set<Flag> {
        match (listed.command.flag_finder, self.core.clients[client].transaction()) {
            (Some(finder), _) => finder(self.services, request.args, listed.flags),
            (None, Some(transaction)) if listed.flags.contains(Flag::Commits) => {
                listed.flags.joined_with(transaction.flags())
            }
            (None, _) => listed.flags,
        }
    }

    /// The rules, in the order in which Redis applies them.
    fn refusal(
        &mut self,
        id: ClientId,
        listed: &Listed<S>,
        request: Request,
        flags: Set<Flag>,
        reply: &Reply,
    ) -> Option<Error> {
        let conditions = self.core.conditions;
        if self.core.must_log_in(id) && !flags.contains(Flag::NoAuth) {
            return Some(NOT_LOGGED_IN);
        }
        if flags.contains(Flag::NoMulti) && self.core.clients[id].transaction().is_some() {
            return Some(NOT_IN_TRANSACTION);
        }
        if let Err(error) = self.authorize(id, request) {
            return Some(error);
        }
        // While nothing may be evicted, a write waits or is refused for that reason, not for want of room.
        let is_limited = conditions.contains(Conditions::MEMORY_LIMIT)
            && !conditions.intersects(Conditions::STOPS_EVICTION);
        if is_limited && !self.make_room(reply) && flags.contains(Flag::DenyOom) {
            return Some(Error::OUT_OF_MEMORY);
        }
        if conditions.contains(Conditions::DISK_ERROR)
            && (flags.contains(Flag::Write) || flags.contains(Flag::ProbesHealth))
        {
            return self.core.disk_error.clone();
        }
        if flags.contains(Flag::Write) && conditions.contains(Conditions::TOO_FEW_REPLICAS) {
            return Some(Error::TOO_FEW_REPLICAS);
        }
        if flags.contains(Flag::Write) && conditions.contains(Conditions::READ_ONLY) {
            return Some(Error::READ_ONLY);
        }
        let client = &self.core.clients[id];
        if client.modes.contains(Modes::SUBSCRIBED)
            && !client.speaks_resp3()
            && !flags.contains(Flag::WhileSubscribed)
        {
            let allowed =
                "only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context";
            return Some(format!("ERR Can't execute '{}': {allowed}", listed.full_name).into());
        }
        if conditions.contains(Conditions::STALE) && !flags.contains(Flag::Stale) {
            return Some(Error::STALE);
        }
        if conditions.contains(Conditions::LOADING) && !flags.contains(Flag::Loading)
            || conditions.contains(Conditions::LOADING_ASIDE) && flags.contains(Flag::NoAsyncLoading)
        {
            return Some(Error::LOADING);
        }
        if conditions.contains(Conditions::BUSY) && !listed.flags.contains(Flag::AllowBusy) {
            return self.core.busy_error();
        }
        let uses_keys =
            || [Flag::ReadOnly, Flag::Write, Flag::MayReplicate].into_iter().any(|flag| flags.contains(flag));
        if client.modes.contains(Modes::MONITORING) && uses_keys() {
            return Some(NOT_FOR_REPLICAS);
        }
        None
    }

    /// Answers a request that will not run. That dooms the transaction, if it was part of one.
    #[cold]
    pub(super) fn refuse(
        &mut self,
        client: ClientId,
        listed: Option<&Listed<S>>,
        mut error: Error,
        reply: &mut Reply,
    ) {
        if listed.is_some_and(|listed| listed.flags.contains(Flag::Commits)) {
            self.end_transaction(client);
            let reason = error.text().strip_prefix(b"ERR ").unwrap_or(error.text());
            error = Error::quoting("EXECABORT Transaction discarded because of: ", reason, "");
        } else if let Some(transaction) = self.core.clients[client].transaction_mut() {
            transaction.is_doomed = true;
        }
        self.core.stats.report_refusal(listed.map(|listed| listed.id), &error, reply);
    }

    fn postpone(&mut self, id: ClientId, request: Request) {
        let (client, request) =
            (&mut self.core.clients[id], OwnedRequest::new(request.args, request.command));
        client.state = State::Waiting;
        client.backlog.push_front(Ok(request));
        self.core.pause.postpone(id);
    }

    fn queue(&mut self, client: ClientId, request: Request, flags: Set<Flag>, reply: &mut Reply) {
        let Some(transaction) = self.core.clients[client].transaction_mut() else { return };
        if !transaction.is_doomed {
            transaction.queue(request, flags);
        }
        if transaction.size() > self.core.config.client_query_buffer_limit {
            return self.cut_off_for_input(client);
        }
        reply.status("QUEUED");
    }

    /// A transaction counts as one request.
    fn end_one_time_modes(&mut self, id: ClientId) {
        let client = &self.core.clients[id];
        if client.modes.contains(Modes::TRACKED)
            && client.transaction().is_none()
            && let Some(tracker) = self.core.tracking.tracker_mut(id)
        {
            let was_just_set = tracker.caching == Caching::ExceptionForNext;
            tracker.caching = if was_just_set { Caching::Exception } else { Caching::AsUsual };
        }
    }
}
