//! Running one command: the checks before it, and the side effects after it.

use super::blocking::Wait;
use super::command::{CommandTable, Handler, Listed};
use super::observe::Finished;
use super::{Call, Cause, ClientId, Core, Ending, Error, Host, Request};
use crate::keyspace::{Keyspace, Listener};
use crate::resp::Reply;

/// The engine and its host, borrowed for running commands.
pub struct Context<'a, S: 'static> {
    pub db: &'a mut Keyspace,
    pub core: &'a mut Core,
    pub services: &'a mut S,
    pub host: &'a mut dyn Host,
    pub table: &'a CommandTable<S>,
}

impl<'a, S> Context<'a, S> {
    /// Runs a command in the selected database. Every command comes this way, wherever it is from.
    ///
    /// A command that would block writes no reply, and the caller decides whether it may wait.
    #[inline(always)]
    #[must_use]
    pub fn execute(&mut self, client: ClientId, request: Request, reply: &mut Reply) -> Option<Box<Wait>> {
        let Some((command, handler)) = self.admit(request) else {
            self.reject(client, request, reply);
            return None;
        };
        let (started, mark, dirty) = (self.core.timer.last_reading(), reply.mark(), self.db.journal.dirty());
        let args = request.args;
        let mut call = self.call(client, command, request, reply);
        let outcome = handler(&mut call);
        let wait = call.wait;

        let elapsed = self.core.timer.read() - started;
        let stats = &mut self.core.stats.commands[command.id.index()];
        if wait.is_none() {
            stats.count_call(elapsed, self.core.config.latency_tracking);
            self.core.clients[client].commands_run += 1;
        }
        if let Err(error) = outcome {
            stats.failed += 1;
            reply.rewind(mark);
            self.core.stats.report_error(&error, reply);
        }
        if !self.db.journal.is_empty() || self.core.stream.has_rewrite() {
            self.apply_effects(Cause::Command {
                client,
                write: (self.db.journal.dirty() != dirty).then_some(args),
            });
        }
        if self.db.journal.listeners().contains(Listener::TRACKERS) {
            self.note_reads(client, command, args);
        }
        if elapsed >= self.core.observers.threshold {
            let reply_bytes = wait.is_none().then(|| reply.len_since(mark));
            self.observe(Finished { client, listed: command, args, elapsed, reply_bytes });
        }
        wait
    }

    #[inline(always)]
    pub(super) fn call<'b>(
        &'b mut self,
        client: ClientId,
        command: &'b Listed<S>,
        Request { args, hashes, large, .. }: Request<'b>,
        reply: &'b mut Reply,
    ) -> Call<'b, S> {
        let Self { db, core, services, host, table } = self;
        Call {
            args,
            db,
            reply,
            core,
            services,
            host: *host,
            table,
            command,
            client,
            hashes,
            large,
            wait: None,
        }
    }

    #[inline(always)]
    pub(super) fn admit(&self, request: Request) -> Option<(&'a Listed<S>, Handler<S>)> {
        let listed = &self.table[request.command?];
        listed
            .command
            .handler
            .filter(|_| listed.command.accepts(request.args.len()))
            .map(|handler| (listed, handler))
    }

    #[cold]
    pub(super) fn reject(&mut self, client: ClientId, request: Request, reply: &mut Reply) {
        let (name, rest) = (request.args[0], &request.args[1..]);
        match request.command.map(|id| &self.table[id]) {
            None if looks_like_http(name) => {
                let peer = self.core.clients[client].peer;
                self.core.log.verbose(format_args!("Dropped an HTTP request from {peer}"));
                self.core.clients.end(client, Ending::AtOnce);
            }
            None => self.refuse(client, None, Error::unknown_command(name, rest), reply),
            Some(listed) if !listed.command.subcommands.is_empty() && !rest.is_empty() => {
                self.refuse(client, None, Error::unknown_subcommand(listed.command.name, rest[0]), reply);
            }
            Some(listed) => self.refuse(client, Some(listed), Error::arity(&listed.full_name), reply),
        }
    }
}

/// A web page can make a browser post to this port, with commands in the body.
fn looks_like_http(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"POST") || name.eq_ignore_ascii_case(b"Host:")
}
