//! A replica's way to its primary, and the running of what comes over it.

use std::io;

use super::command::Flag;
use super::{Batch, ClientId, Context, Modes, Peer, Request};
use crate::config::{Config, PrimaryAddress};
use crate::keyspace::Hold;
use crate::resp::Reply;

/// One outgoing connection, which the host keeps. Nothing here waits: when there may be news, the
/// host does the chores, and they ask.
pub trait Uplink {
    /// Starts connecting, in the place of any earlier connection. A failure shows in `receive`.
    fn open(&mut self, address: &PrimaryAddress, config: &Config);

    fn close(&mut self);

    /// The other end, once there is a connection.
    fn peer(&self) -> Option<Peer>;

    /// Sends now or later. A failure shows in `receive`.
    fn send(&mut self, bytes: &[u8]);

    /// Appends about `room` bytes at most, for which `buffer` has capacity. Returns how many, which
    /// is zero if none are waiting. The end of the connection is an error.
    fn receive(&mut self, buffer: &mut Vec<u8>, room: usize) -> io::Result<usize>;
}

/// A command from the primary that has failed.
pub struct Mishap {
    pub command: String,
    pub error: String,
}

const NAME_BYTES_SHOWN: usize = 128;

impl<S> Context<'_, S> {
    /// The client in whose name the primary's commands run. It has no connection of the usual kind.
    pub fn add_primary_client(&mut self, peer: Peer) -> ClientId {
        let id = self.core.clients.add(peer, self.db.now());
        self.core.clients[id].modes.insert(Modes::PRIMARY);
        id
    }

    /// Makes a client one that is fed the write stream, and nothing else.
    pub fn make_replica(&mut self, id: ClientId) {
        self.clear_modes(id);
        self.core.clients[id].modes.insert(Modes::REPLICA);
    }

    /// Runs a batch from the primary. Nothing may refuse it, and nothing expires meanwhile.
    /// After a command that fails, it goes on only if `may_go_on` says so.
    pub fn obey(&mut self, batch: &Batch, mut may_go_on: impl FnMut(&mut Self, Mishap) -> bool) {
        let (client, all_args) = (batch.client, batch.input.args().collect::<Vec<&[u8]>>());
        self.look_across(&[batch]);
        self.db.hold_expiry(Hold::REPLAY, true);
        self.with_client(client, |context, reply| {
            for (index, &command) in batch.commands.iter().enumerate() {
                context.look_along(batch, index);
                let range = batch.input.request(index);
                let (args, hashes) = (&all_args[range.clone()], &batch.hashes[range]);
                let request = Request { args, command, hashes, large: batch.input.large() };
                let mishap = context.obey_request(client, request, reply);
                if mishap.is_some_and(|mishap| !may_go_on(context, *mishap)) {
                    break;
                }
            }
            context.core.clients[client].last_command = batch.commands.last().copied().flatten();
        });
        self.db.hold_expiry(Hold::REPLAY, false);
        self.core.memory.leave_excess_to_chore();
    }

    #[inline(always)]
    fn obey_request(&mut self, client: ClientId, request: Request, reply: &mut Reply) -> Option<Box<Mishap>> {
        let (mark, errors) = (reply.mark(), self.core.stats.error_replies);
        let Some((listed, _)) = self.admit(request) else {
            return Some(mishap(request, b"-ERR unknown command, or wrong number of arguments"));
        };
        if listed.flags.only_administers() && !listed.flags.contains(Flag::OnLink) {
            return Some(mishap(request, b"-ERR a primary may not send this command"));
        }
        match self.core.clients[client].transaction_mut() {
            Some(transaction) if !listed.flags.contains(Flag::NotQueued) => {
                transaction.queue(request, listed.flags)
            }
            _ => self.execute_at_once(client, request, reply),
        }
        if self.core.stream.unit_is_open() | self.core.blocked.has_ready_keys() {
            // Blocked readers are ordinary clients, for whom keys do expire.
            self.db.hold_expiry(Hold::REPLAY, false);
            self.finish_unit();
            self.db.hold_expiry(Hold::REPLAY, true);
        }
        let has_failed = self.core.stats.error_replies != errors;
        let mishap = has_failed.then(|| mishap(request, &reply.take().into_bytes()));
        reply.rewind(mark);
        mishap.filter(|mishap| !mishap.error.is_empty())
    }
}

/// The reply to a transaction has the error among others.
#[cold]
fn mishap(request: Request, reply: &[u8]) -> Box<Mishap> {
    let (name, reply) = (request.args[0], String::from_utf8_lossy(reply));
    Box::new(Mishap {
        command: name[..name.len().min(NAME_BYTES_SHOWN)].to_ascii_lowercase().escape_ascii().to_string(),
        error: reply.lines().find_map(|line| line.strip_prefix('-')).unwrap_or_default().into(),
    })
}
