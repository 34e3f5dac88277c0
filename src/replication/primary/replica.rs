//! One replica, as its primary sees it.

use std::fmt;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::Request;
use crate::config::{Config, PrimaryAddress};
use crate::engine::{ClientId, Clients, Host, Offset, Peer, Serial};
use crate::replication::Backlog;
use crate::sys::UnixMillis;

/// A replica is sent this much, and more only once that has left. The rest waits where it is.
pub(super) const WINDOW_BYTES: usize = 512 * 1024;

/// What a replica has said with `REPLCONF`.
#[derive(Default)]
pub struct Introduction {
    pub host: Option<String>,
    pub port: u16,
    /// It can take a snapshot that ends with a mark, and whose length is not known ahead.
    pub knows_marks: bool,
    /// It can resume under another id.
    pub knows_new_ids: bool,
    pub wants: Wants,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Wants {
    #[default]
    Everything,
    Snapshot,
    Functions,
}

pub(super) enum Stage {
    /// For the next snapshot.
    Queued,
    AwaitingFile,
    SendingFile(Arc<File>, Range<u64>),
    /// It gets a snapshot as that is being written.
    Piped,
    /// It finds the snapshot's mark only if nothing follows, so the stream waits for its word.
    Loading,
    Streaming,
}

pub struct Replica {
    pub client: ClientId,
    pub(super) serial: Serial,
    /// Where it says that it listens.
    pub address: PrimaryAddress,
    pub(super) introduction: Introduction,
    pub(super) request: Request,
    pub(super) stage: Stage,
    /// Where its stream goes on.
    pub(super) sent: Offset,
    /// The size of its last feed, unless that is known to have left.
    in_flight_bytes: u64,
    window_bytes_used: usize,
    pub applied: Option<Offset>,
    /// How far its log is on its disk.
    pub synced: Option<Offset>,
    /// When it last acknowledged, or its full sync made progress.
    pub(super) heard_at: UnixMillis,
    over_soft_limit_since: Option<UnixMillis>,
}

impl Replica {
    pub(super) fn new(
        client: ClientId,
        clients: &Clients,
        mut introduction: Introduction,
        request: Request,
        now: UnixMillis,
    ) -> Self {
        let host = introduction.host.take().unwrap_or_else(|| match clients[client].peer {
            Peer::Tcp(address) => address.ip().to_canonical().to_string(),
            _ => "localhost".into(),
        });
        Self {
            client,
            serial: clients[client].serial,
            address: PrimaryAddress { host, port: introduction.port },
            introduction,
            request,
            stage: Stage::Queued,
            sent: Offset(0),
            in_flight_bytes: 0,
            window_bytes_used: 0,
            applied: None,
            synced: None,
            heard_at: now,
            over_soft_limit_since: None,
        }
    }

    pub fn is_online(&self) -> bool {
        matches!(self.stage, Stage::Loading | Stage::Streaming)
    }

    /// Whether it is online, is of the kind that acknowledges, and has yet to do so for `offset`.
    pub fn lacks(&self, offset: Offset) -> bool {
        self.is_online()
            && matches!(self.request, Request::Psync(_))
            && self.applied.unwrap_or_default() < offset
    }

    /// Under the name that `INFO` gives it.
    pub fn state(&self) -> &'static str {
        match self.stage {
            Stage::Queued | Stage::AwaitingFile | Stage::Piped => "wait_bgsave",
            Stage::SendingFile(..) => "send_bulk",
            Stage::Loading | Stage::Streaming => "online",
        }
    }

    pub fn lag(&self, now: UnixMillis) -> Duration {
        now.since(self.heard_at)
    }

    pub(super) fn is_connected(&self, clients: &Clients) -> bool {
        clients.with_serial(self.serial).is_some_and(|id| !clients[id].is_ending())
    }

    pub(super) fn needs_backlog(&self) -> bool {
        matches!(self.stage, Stage::Streaming)
            || !matches!(self.stage, Stage::Queued) && self.introduction.wants == Wants::Everything
    }

    /// Whether its silence is a fault. Loading a snapshot may take any time.
    pub(super) fn owes_word(&self, clients: &Clients) -> bool {
        match self.stage {
            Stage::Streaming => self.applied.is_some() && matches!(self.request, Request::Psync(_)),
            _ => clients[self.client].awaits_receipt(),
        }
    }

    pub(super) fn acknowledge(&mut self, applied: Offset, synced: Option<Offset>, now: UnixMillis) {
        if self.is_online() {
            (self.applied, self.synced) = (self.applied.max(Some(applied)), self.synced.max(synced));
            (self.stage, self.heard_at) = (Stage::Streaming, now);
        }
    }

    /// Returns how many bytes it has been sent.
    pub(super) fn feed(&mut self, backlog: &Backlog, clients: &mut Clients, host: &dyn Host) -> u64 {
        if !matches!(self.stage, Stage::Streaming) || clients[self.client].awaits_receipt() {
            return 0;
        }
        if host.vitals(self.client).unsent_bytes > 0 {
            // Its socket is full. More would only be copied to wait there, and count against `maxmemory`.
            self.use_window(WINDOW_BYTES, clients);
            return 0;
        }
        let from = self.sent;
        if from < backlog.end() {
            self.sent =
                backlog.read(from, WINDOW_BYTES - self.window_bytes_used, clients.reply_to(self.client));
            self.use_window((self.sent.0 - from.0) as usize, clients);
        }
        self.in_flight_bytes = self.sent.0 - from.0;
        self.in_flight_bytes
    }

    /// The blocks from here on take memory on its account, whether or not the backlog keeps them.
    pub(super) fn holds_from(&self) -> Offset {
        Offset(self.sent.0 - self.in_flight_bytes)
    }

    pub(super) fn use_window(&mut self, bytes: usize, clients: &mut Clients) {
        self.window_bytes_used += bytes;
        if self.window_bytes_used >= WINDOW_BYTES {
            self.window_bytes_used = 0;
            clients.ask_for_receipt(self.client);
        }
    }

    pub(super) fn is_too_far_behind(&mut self, backlog: &Backlog, config: &Config, now: UnixMillis) -> bool {
        let (limit, behind) = (config.client_output_buffer_limit.replica, backlog.bytes_after(self.sent));
        // What the backlog keeps anyway costs nothing.
        let is_over = |bytes: usize| bytes > 0 && behind >= bytes && behind > config.repl_backlog_size;
        self.over_soft_limit_since = is_over(limit.soft).then(|| self.over_soft_limit_since.unwrap_or(now));
        is_over(limit.hard)
            || self
                .over_soft_limit_since
                .is_some_and(|since| now.since(since) > Duration::from_secs(limit.soft_seconds))
    }
}

impl fmt::Display for Replica {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.address.fmt(formatter)
    }
}
