//! What the engine needs from whatever runs it.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, RawFd};

use rustix::process::Pid;

use super::{Breakdown, ClientId, Errand, Guest, Rig, Uplink};
use crate::config::{ChangeError, Config};
use crate::sys::UnixMicros;

pub trait Host {
    /// The engine reads no clock but this one.
    fn now(&self) -> UnixMicros;

    /// Puts the settings `names` into effect. After an error, the old ones are still in effect.
    fn reconfigure(&mut self, old: &Config, new: &Config, names: &[&[u8]]) -> Result<(), ChangeError>;

    /// Whether the client's end is still open, even if the engine has not been told otherwise yet.
    fn is_connected(&self, client: ClientId) -> bool;

    /// Talks to another server, and returns when that is over. The replies so far stay after a failure.
    fn run_errand(&mut self, errand: Errand) -> Result<(), Breakdown>;

    /// `None` if the host makes no connections.
    fn uplink(&mut self) -> Option<&mut dyn Uplink> {
        None
    }

    /// Has the chores done whenever more can be read from `source`, until that is closed.
    fn wake_for(&mut self, _source: BorrowedFd) -> io::Result<()> {
        Ok(())
    }

    /// All zero for a client that has no connection.
    fn vitals(&self, client: ClientId) -> Vitals;

    /// Where a TCP client has connected to.
    fn local_address(&self, client: ClientId) -> Option<SocketAddr>;

    /// Totals since the start.
    fn traffic(&self) -> Traffic;

    /// Stops the server once the current requests are done.
    fn shut_down(&mut self);

    /// A server that shares its process with a program saves in the foreground instead.
    fn may_fork(&self) -> bool;

    /// What the host can do for tests, if anything.
    fn rig(&mut self) -> Option<&mut dyn Rig> {
        None
    }

    /// Gives a new child its CPUs and its out-of-memory score.
    fn place_child(&self, _child: Pid, _cpus: Option<&str>, _config: &Config) -> io::Result<()> {
        Ok(())
    }

    /// A long command should give up once this is true.
    fn is_shutting_down(&self) -> bool;

    /// Called from within a long command: gives the other connections one turn, without waiting.
    fn serve_meanwhile(&mut self, guest: &mut dyn Guest);
}

/// One connection as its host sees it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vitals {
    pub descriptor: Option<RawFd>,
    /// Zero is the command thread.
    pub io_thread: usize,
    pub reads: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub input_bytes: usize,
    pub input_capacity: usize,
    pub unsent_bytes: usize,
    /// The part of the unsent replies that refers to stored values.
    pub unsent_shared_bytes: usize,
    pub unsent_replies: usize,
    /// What the unsent replies take, with their spare room and what has been sent of the first.
    pub output_memory: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub reads: u64,
    pub writes: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

impl Traffic {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            reads: self.reads - earlier.reads,
            writes: self.writes - earlier.writes,
            bytes_in: self.bytes_in - earlier.bytes_in,
            bytes_out: self.bytes_out - earlier.bytes_out,
        }
    }
}
