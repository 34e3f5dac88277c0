//! The engine as its host sees it.

use super::client::Receipt;
use super::command::CommandTable;
use super::screen::Conditions;
use super::{
    Batch, ClientId, Context, Core, Ending, Error, Host, Modes, Output, Peer, Request, Services, Stopping,
    Uplink,
};
use crate::config::ShutdownOptions;
use crate::keyspace::Keyspace;
use crate::resp::Reply;
use crate::sys::UnixMillis;

/// A host calls these over and over, in this order.
///
/// It is a trait so that a long command can lend the engine to the host, through
/// [`Host::serve_meanwhile`], without the host's trait having to know the engine's type.
pub trait Guest {
    fn core(&self) -> &Core;

    /// Admits a client, or gives the error to send it before closing its connection.
    fn connect(&mut self, peer: Peer, host: &dyn Host) -> Result<ClientId, Error>;

    /// The host has stopped waiting. What follows, up to the end of `do_chores`, is one cycle.
    fn wake(&mut self);

    /// Starts prefetching for batches that are about to run.
    fn look_ahead(&mut self, batches: &[Box<Batch>], host: &mut dyn Host);

    fn run(&mut self, batch: &Batch, host: &mut dyn Host);

    /// Must not be called while a command of the client is running.
    fn disconnect(&mut self, client: ClientId, departure: Departure, host: &mut dyn Host);

    /// The reply to a command that only reports on the server. No rule stops it, and no statistic counts it.
    fn inspect(&mut self, args: &[&[u8]], host: &mut dyn Host) -> Vec<u8>;

    /// Does a short step of whatever time has brought, and returns when there will be more.
    fn do_chores(&mut self, host: &mut dyn Host) -> UnixMillis;

    /// Gets the writes so far into the log. It must come before each `drain_output`.
    fn commit(&mut self, host: &mut dyn Host);

    /// Hands over what any of the above has produced.
    fn drain_output(&mut self, deliver: &mut dyn FnMut(ClientId, Output));

    /// Answers an [`Output`] that wants a receipt.
    fn confirm_delivery(&mut self, client: ClientId);

    fn prepare_to_stop(&mut self, options: ShutdownOptions, host: &mut dyn Host) -> Stopping;
}

/// How often the host should commit and send replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// After every few requests, while their replies are still in the cache.
    Prompt,
    /// After all clients have had their turn, since each commit costs a write and perhaps a sync.
    OncePerTurn,
}

/// Why a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    Closed,
    OutputLimit,
}

const PROTECTED: Error = Error::new(
    "DENIED Redis is running in protected mode: no password is set, so only the loopback interface and \
     the Unix socket are served. To accept other hosts, set a password; or first make sure that the server cannot be reached \
     from the internet, then send 'CONFIG SET protected-mode no' from this host, or start the server \
     with '--protected-mode no'.",
);

/// A borrowed engine.
pub struct Lent<'a, S: 'static> {
    pub(super) db: &'a mut Keyspace,
    pub(super) core: &'a mut Core,
    pub(super) services: &'a mut S,
    pub(super) table: &'a CommandTable<S>,
}

impl<S> Lent<'_, S> {
    fn context<'a>(&'a mut self, host: &'a mut dyn Host) -> Context<'a, S> {
        Context { db: self.db, core: self.core, services: self.services, host, table: self.table }
    }
}

impl<S: Services> Guest for Lent<'_, S> {
    fn core(&self) -> &Core {
        self.core
    }

    fn connect(&mut self, peer: Peer, host: &dyn Host) -> Result<ClientId, Error> {
        let core = &mut *self.core;
        let refusal = if core.clients.count() >= core.config.maxclients {
            Error::TOO_MANY_CLIENTS
        } else if core.config.protected_mode
            && !peer.is_local()
            && !core.users.default_user().needs_password()
        {
            PROTECTED
        } else {
            core.stats.connections_accepted += 1;
            core.log.verbose(format_args!("Accepted {peer}"));
            let client = core.clients.add(peer, host.now().millis());
            core.log_out(client);
            return Ok(client);
        };
        core.stats.connections_rejected += 1;
        Err(refusal)
    }

    fn wake(&mut self) {
        self.core.stats.cycles.begin(self.core.timer.read());
    }

    fn look_ahead(&mut self, batches: &[Box<Batch>], host: &mut dyn Host) {
        self.context(host).look_across(batches);
    }

    fn run(&mut self, batch: &Batch, host: &mut dyn Host) {
        self.context(host).run_batch(batch);
    }

    fn disconnect(&mut self, client: ClientId, departure: Departure, host: &mut dyn Host) {
        let core = &mut *self.core;
        let peer = core.clients[client].peer;
        if departure == Departure::OutputLimit {
            core.stats.output_limit_disconnections += 1;
            core.log.warning(format_args!("Client {peer} closed for overcoming of output buffer limits."));
        } else {
            core.log.verbose(format_args!("Client closed connection {peer}"));
        }
        self.context(host).remove_client(client);
    }

    fn inspect(&mut self, args: &[&[u8]], host: &mut dyn Host) -> Vec<u8> {
        let (mut context, mut reply) = (self.context(host), Reply::default());
        context.read_clock();
        let (client, request) = (context.add_internal_client(), Request::new(args, context.table));
        if let Some((command, handler)) = context.admit(request) {
            _ = handler(&mut context.call(client, command, request, &mut reply));
        }
        context.remove_client(client);
        reply.into_bytes()
    }

    fn do_chores(&mut self, host: &mut dyn Host) -> UnixMillis {
        let next = self.context(host).do_chores();
        self.core.stats.cycles.end(self.core.timer.read());
        next
    }

    fn confirm_delivery(&mut self, client: ClientId) {
        self.core.clients[client].receipt = Receipt::None;
    }

    fn commit(&mut self, host: &mut dyn Host) {
        S::commit(&mut self.context(host));
    }

    fn prepare_to_stop(&mut self, options: ShutdownOptions, host: &mut dyn Host) -> Stopping {
        let mut context = self.context(host);
        context.read_clock();
        S::prepare_to_stop(&mut context, options)
    }

    fn drain_output(&mut self, deliver: &mut dyn FnMut(ClientId, Output)) {
        self.core.clients.drain_output(&self.core.config, self.core.users.default_user(), deliver);
    }
}

impl<S> Context<'_, S> {
    /// A client for commands that come from no connection.
    pub fn add_internal_client(&mut self) -> ClientId {
        self.core.clients.add(Peer::Internal, self.db.now())
    }

    pub fn remove_client(&mut self, client: ClientId) {
        self.forget_client(client);
        self.core.clients.remove(client);
    }

    /// Has the host close a connection. Nothing is popped for its client meanwhile, nor published to it.
    #[cold]
    pub fn close(&mut self, client: ClientId, ending: Ending) {
        self.forget_client(client);
        self.core.clients.end(client, ending);
    }

    /// Closes the connection of a client that is running no command.
    pub fn expel(&mut self, client: ClientId) {
        self.close(client, Ending::AtOnce);
        if self.core.clients[client].modes().contains(Modes::PRIMARY) {
            self.host.uplink().into_iter().for_each(Uplink::close);
        }
    }

    /// Closes a connection on the word of `caller`, who gets its reply first if it is its own.
    pub fn dismiss(&mut self, client: ClientId, caller: ClientId) {
        if client == caller { self.close(client, Ending::AfterReplies) } else { self.expel(client) }
    }

    fn forget_client(&mut self, client: ClientId) {
        self.clear_modes(client);
        self.core.blocked.forget(client, &mut self.db.journal);
        self.core.pause.forget(client);
    }
}

impl<S: Services> Context<'_, S> {
    /// From within a long command of `client`, gives the others one turn. They get `error`, unless they ask
    /// for something that is allowed while the server is busy.
    pub fn serve_others_meanwhile(&mut self, client: ClientId, error: Error) {
        let (now, selected) = (self.db.now(), self.db.selected());
        self.core.busy = Some((client, error));
        self.core.conditions.insert(Conditions::BUSY);
        self.host.serve_meanwhile(&mut Lent {
            db: self.db,
            core: self.core,
            services: self.services,
            table: self.table,
        });
        // A command that a shutdown cuts short leaves half of its work. Staying busy keeps that from
        // other clients, and its unit out of the log.
        if !self.host.is_shutting_down() {
            self.core.conditions.remove(Conditions::BUSY);
            self.core.busy = None;
        }
        // To the long command, it is still the instant at which it began.
        self.db.set_now(now);
        self.db.select(selected);
    }
}
