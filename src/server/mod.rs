//! Sockets and threads: the shell around the engine. Nothing here knows what a command means.
//!
//! ```text
//!                 io-threads 1                              io-threads N
//!
//!            ┌─ command thread ─┐            ┌─ I/O thread ─┐  Report  ┌─ command thread ─┐
//! sockets ◄──┤ Lane ◄──► Engine │  sockets ◄─┤ Lane         ├─────────►│ Engine           │
//!            │ listeners        │            │  (N-1 such)  │◄─────────┤ listeners        │
//!            └──────────────────┘            └──────────────┘  Order   └──────────────────┘
//! ```
//!
//! A lane owns connections: it reads, parses, hashes keys and writes. It reports whole batches of
//! requests and takes orders, and is the same code whether the two are function calls or mail.

mod check;
mod connection;
mod endpoint;
mod errand;
mod io_thread;
mod lane;
mod lanes;
mod listeners;
mod metrics;
mod network;
mod outbox;
mod patience;
mod placement;
mod process;
mod remote;
mod rig;
mod run;
mod tls;
mod turn;
mod uplink;

use std::io;
use std::path::PathBuf;

pub use check::check_file;
use mio::Token;
pub use remote::Remote;
pub use run::Server;

use crate::engine::ClientId;

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("Could not listen on {address}: {source}. Failed listening on port {port} (tcp), aborting.")]
    Tcp { address: String, port: u16, source: io::Error },
    #[error("Failed opening Unix socket {}: {source}", path.display())]
    Unix { path: PathBuf, source: io::Error },
    #[error("Configured to not listen anywhere, exiting.")]
    NoListener,
    #[error("Can't open the log file {}: {source}", path.display())]
    LogFile { path: PathBuf, source: io::Error },
    #[error("The limit on open files is too low to serve any client: raise it with 'ulimit -n'.")]
    OpenFiles,
    #[error("Failed to configure TLS. {0}")]
    Tls(#[from] tls::TlsError),
    #[error(transparent)]
    Config(#[from] crate::config::StartError),
    #[error("{0}")]
    Data(String),
    #[error("Could not set up the event loop: {0}")]
    System(#[from] io::Error),
}

/// What an event from a `Poll` is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    Mail,
    Signal,
    /// Any of them: there are few, and each is tried.
    Listener,
    /// From the metrics port.
    Scrape,
    Uplink,
    Connection(ClientId),
}

impl From<Source> for Token {
    fn from(source: Source) -> Self {
        Self(match source {
            Source::Mail => 0,
            Source::Signal => 1,
            Source::Listener => 2,
            Source::Scrape => 3,
            Source::Uplink => 4,
            Source::Connection(client) => 5 + client.index(),
        })
    }
}

impl From<Token> for Source {
    fn from(Token(number): Token) -> Self {
        match number {
            0 => Self::Mail,
            1 => Self::Signal,
            2 => Self::Listener,
            3 => Self::Scrape,
            4 => Self::Uplink,
            _ => Self::Connection(ClientId((number - 5) as u32)),
        }
    }
}

const EVENTS_PER_POLL: usize = 1024;
