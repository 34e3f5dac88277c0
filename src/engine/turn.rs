//! A client's turn: running its requests in order, or keeping them while it is blocked.

use super::backlog::Arrival;
use super::client::State;
use super::request::OwnedRequest;
use super::{Batch, ClientId, Conditions, Context, Ending, Error, Habits, Request, strangers};
use crate::config::UserField;
use crate::resp::{ProtocolError, Reply};

impl<S> Context<'_, S> {
    pub(super) fn run_batch(&mut self, batch: &Batch) {
        let client = batch.client;
        let all_args: Vec<&[u8]> = batch.input.args().collect();
        self.core.stats.count_batch(&mut self.core.clients[client].pipelines, batch.input.len());
        self.weigh_requests(client);
        if let Some(name) = &batch.certified_name
            && self.core.config.tls_auth_clients_user == UserField::CommonName
        {
            self.log_in_by_certificate(client, name);
        }
        self.with_client(client, |context, reply| {
            for (index, &command) in batch.commands.iter().enumerate() {
                context.look_along(batch, index);
                let range = batch.input.request(index);
                let (args, hashes) = (&all_args[range.clone()], &batch.hashes[range]);
                if context.core.clients[client].state == State::Ready {
                    context.serve(
                        client,
                        Request { args, command, hashes, large: batch.input.large() },
                        reply,
                    );
                } else {
                    context.defer(client, Ok(OwnedRequest::new(args, command)));
                }
            }
            batch.is_stranger.set(context.core.must_log_in(client));
            let excess = || strangers::check_unfinished(batch.input.unfinished()).err();
            match if batch.is_stranger.get() { batch.failure.or_else(excess) } else { batch.failure } {
                Some(error) if context.core.clients[client].state == State::Ready => {
                    context.fail(client, error, reply)
                }
                Some(error) => context.defer(client, Err(error)),
                None => {}
            }
        });
        self.run_backlogs();
    }

    /// Runs `work` in the client's database, with the client's reply.
    #[inline(always)]
    pub(super) fn with_client<R>(
        &mut self,
        id: ClientId,
        work: impl FnOnce(&mut Self, &mut Reply) -> R,
    ) -> R {
        let (previous_db, client) = (self.db.selected(), &mut self.core.clients[id]);
        client.last_active = self.db.now();
        self.db.select(client.db);
        let was_frozen =
            std::mem::replace(&mut self.db.usage.is_frozen, client.habits.contains(Habits::NO_TOUCH));
        let mut reply = self.core.clients.lend_reply(id);
        let result = work(self, &mut reply);
        self.core.clients.return_reply(id, reply);
        self.db.select(previous_db);
        self.db.usage.is_frozen = was_frozen;
        result
    }

    /// Runs a request as one atomic unit, and then whatever it has made possible.
    #[inline(always)]
    fn serve(&mut self, client: ClientId, request: Request, reply: &mut Reply) {
        if self.core.timer.clock_is_stale() {
            self.read_clock();
        }
        self.core.clients[client].last_command = request.command;
        if self.must_screen(client) {
            self.screen(client, request, reply);
        } else {
            self.run(client, request, reply);
        }
        if self.core.stream.unit_is_open()
            | self.core.blocked.has_ready_keys()
            | self.core.clients.has_mail(client)
        {
            self.finish_unit();
            self.core.clients.catch_up(client, reply);
        }
    }

    #[inline(always)]
    pub(super) fn run(&mut self, client: ClientId, request: Request, reply: &mut Reply) {
        if let Some(wait) = self.execute(client, request, reply) {
            self.suspend(client, *wait);
        }
    }

    pub fn finish_unit(&mut self) {
        // While the server is busy, the open unit is that of the long command.
        if !self.core.conditions.contains(Conditions::BUSY) {
            self.core.stream.finish_unit();
            self.serve_blocked();
        }
    }

    #[cold]
    fn defer(&mut self, id: ClientId, item: Arrival) {
        let client = &mut self.core.clients[id];
        if client.is_ending() {
            return;
        }
        let too_long = matches!(item, Err(ProtocolError::RequestTooLong));
        client.backlog.push_back(item);
        if too_long || client.backlog.bytes() > self.core.config.client_query_buffer_limit {
            self.cut_off_for_input(id);
        }
    }

    /// Runs what arrived for clients that are no longer blocked.
    pub(super) fn run_backlogs(&mut self) {
        while self.core.clients.has_resumed()
            && !self.core.conditions.contains(Conditions::BUSY)
            && !self.host.is_shutting_down()
            && let Some(id) = self.core.clients.next_resumed()
        {
            if self.core.clients[id].state == State::Waiting {
                self.core.clients[id].state = State::CatchingUp;
                self.with_client(id, |context, reply| while context.run_deferred(id, reply) {});
            }
        }
    }

    /// Runs the oldest request of a backlog, if there is one and the client is ready for it.
    #[inline(never)]
    fn run_deferred(&mut self, id: ClientId, reply: &mut Reply) -> bool {
        let client = &mut self.core.clients[id];
        if client.state != State::CatchingUp {
            return false;
        }
        match client.backlog.pop_front() {
            Some(Ok(request)) => request.lend(|request| self.serve(id, request, reply)),
            Some(Err(error)) => self.fail(id, error, reply),
            None => {
                client.state = State::Ready;
                return false;
            }
        }
        true
    }

    #[cold]
    pub(super) fn fail(&mut self, id: ClientId, error: ProtocolError, reply: &mut Reply) {
        let text = match error {
            ProtocolError::RequestTooLong => return self.cut_off_for_input(id),
            ProtocolError::NotBulk(byte) => {
                Error::quoting("ERR Protocol error: expected '$', got '", &[byte], "'")
            }
            _ => format!("ERR Protocol error: {error}").into(),
        };
        self.core.stats.report_error(&text, reply);
        self.core.log.verbose(format_args!("Protocol error ({error}) from {}", self.core.clients[id].peer));
        self.close(id, Ending::AfterReplies);
    }

    pub(super) fn cut_off_for_input(&mut self, id: ClientId) {
        let peer = self.core.clients[id].peer;
        self.core.log.warning(format_args!("Closing client that reached max query buffer length: {peer}"));
        self.core.stats.input_limit_disconnections += 1;
        self.close(id, Ending::AfterOneWrite);
    }

    pub fn read_clock(&mut self) {
        self.db.set_now(self.host.now().millis());
        self.core.timer.note_clock_read();
    }
}
