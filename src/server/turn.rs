//! One turn of the command thread: wait for events, then serve everyone who has something to say.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::iter;
use std::time::Duration;

use mio::{Events, Interest, Poll, Registry};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;
use socket2::Socket;

use super::lane::{Order, Report};
use super::listeners::Security;
use super::metrics::Metrics;
use super::network::Network;
use super::patience::Patience;
use super::{EVENTS_PER_POLL, Source, connection};
use crate::config::ShutdownOptions;
use crate::engine::{Batch, ClientId, Core, Departure, Error, Guest, Host, Pace, Stopping};
use crate::resp::Reply;
use crate::sys::UnixMillis;

/// So that a flood of connections does not starve the clients that are there.
const ACCEPTS_PER_TURN: usize = 64;
/// After running out of descriptors, trying again at once would spin.
const ACCEPT_RETRY_MILLIS: i64 = 100;
const AT_ONCE: UnixMillis = UnixMillis(0);

/// What has happened and is yet to be dealt with.
///
/// A long command starts turns from within a turn. Since all that is pending is here and not on the
/// stack, the inner turn simply carries on with it.
pub struct Agenda {
    pub poll: Poll,
    events: Events,
    patience: Patience,
    signals: Option<Signals>,
    /// What a signal has asked for, until the engine has been able to answer.
    stop: Option<ShutdownOptions>,
    /// When connections may be waiting to be accepted.
    next_accept: UnixMillis,
    /// Given up when descriptors have run out, so that new clients can still be told.
    spare_descriptor: Option<Registry>,
    reports: Vec<Report>,
    batches: VecDeque<Box<Batch>>,
    departures: Vec<(ClientId, Departure)>,
    /// The client whose batch is out.
    lender: Option<ClientId>,
}

impl Agenda {
    pub fn new() -> io::Result<Self> {
        let (poll, events, patience) =
            (Poll::new()?, Events::with_capacity(EVENTS_PER_POLL), Patience::new());
        let (reports, batches, departures) = Default::default();
        Ok(Self {
            spare_descriptor: Some(poll.registry().try_clone()?),
            poll,
            events,
            patience,
            signals: None,
            stop: None,
            next_accept: UnixMillis::NEVER,
            reports,
            batches,
            departures,
            lender: None,
        })
    }
}

impl Network {
    pub fn stop_on_signals(&mut self) -> io::Result<()> {
        let signals = self.agenda.signals.insert(Signals::new([SIGTERM, SIGINT])?);
        self.agenda.poll.registry().register(signals, Source::Signal.into(), Interest::READABLE)
    }

    /// When a turn will have something to do even if no event comes.
    pub fn next_work(&mut self) -> UnixMillis {
        let is_behind = self.lanes.local().is_some_and(|lane| lane.waiting() > 0 || !lane.reports.is_empty());
        if is_behind || !self.agenda.departures.is_empty() || self.agenda.stop.is_some() {
            AT_ONCE
        } else {
            self.agenda.next_accept
        }
    }

    pub fn turn(&mut self, guest: &mut dyn Guest, timeout: Option<Duration>) {
        let Agenda { poll, events, patience, .. } = &mut self.agenda;
        patience.wait(poll, events, timeout, Duration::from_micros(guest.core().config.busy_poll_usec));
        guest.wake();
        self.notice_events(guest);
        if let Some(options) = self.agenda.stop.take() {
            match guest.prepare_to_stop(options, self) {
                Stopping::Ready => return self.shut_down(),
                Stopping::NotYet => self.agenda.stop = Some(options),
                Stopping::Later => {}
                Stopping::Refused => {
                    guest.core().log.warning("Errors trying to shut down the server. Check the logs.")
                }
            }
        }
        let mut reads = self.lanes.local().map_or(0, |lane| lane.waiting());
        loop {
            reads -= self.lanes.local().map_or(0, |lane| lane.read_group(reads));
            self.handle_reports(guest);
            let is_last = reads == 0 || self.is_shutting_down();
            if is_last || guest.core().pace() == Pace::Prompt {
                self.deliver(guest);
            }
            if is_last {
                break;
            }
        }
        self.handle_departures(guest);
        if self.agenda.next_accept != UnixMillis::NEVER {
            self.accept(guest);
        }
    }

    pub fn deliver(&mut self, guest: &mut dyn Guest) {
        guest.commit(self);
        // It follows the server's role, which any command may have changed.
        if let Err(error) = self.oom_score.follow(&guest.core().config) {
            guest.core().log.warning(format_args!("Unable to write oom_score_adj: {error}"));
        }
        guest.drain_output(&mut |client, output| {
            if let Some(output) = self.levers.pass(client, output) {
                self.lanes.order(client, Order::Send(client, output));
            }
        });
        self.lanes.post_orders();
    }

    fn notice_events(&mut self, guest: &mut dyn Guest) {
        let (mut signal, mut is_scraped) = (None, false);
        for event in &self.agenda.events {
            match event.token().into() {
                Source::Connection(id) => {
                    self.lanes.local().into_iter().for_each(|lane| lane.notice(id, event))
                }
                Source::Listener => self.agenda.next_accept = AT_ONCE,
                Source::Signal => signal = self.agenda.signals.iter_mut().flat_map(Signals::pending).last(),
                Source::Scrape => is_scraped = self.metrics.as_mut().is_some_and(Metrics::has_rung),
                Source::Uplink => self.uplink.notice(event),
                Source::Mail => {}
            }
        }
        if is_scraped {
            let info = guest.inspect(&[b"INFO", b"all"], self);
            self.metrics.iter().for_each(|metrics| metrics.answer(String::from_utf8_lossy(&info).into()));
        }
        if let Some(signal) = signal {
            let name = if signal == SIGINT { "SIGINT" } else { "SIGTERM" };
            guest.core().log.warning(format_args!("Received {name} scheduling shutdown..."));
            let config = &guest.core().config;
            self.agenda.stop = Some(match signal {
                // As in Redis, a second Ctrl-C does not wait for a script to end.
                SIGINT if self.agenda.stop.is_some() => ShutdownOptions::all() - ShutdownOptions::SAVE,
                SIGINT => config.shutdown_on_sigint,
                _ => config.shutdown_on_sigterm,
            });
        }
    }

    fn handle_reports(&mut self, guest: &mut dyn Guest) {
        let Agenda { reports, batches, departures, .. } = &mut self.agenda;
        self.lanes.collect_reports(reports);
        for report in reports.drain(..) {
            match report {
                Report::Requests(batch) => batches.push_back(batch),
                Report::Delivered(client) => guest.confirm_delivery(client),
                Report::Gone(client, departure) => departures.push((client, departure)),
            }
        }
        if !batches.is_empty() {
            let mut batches = std::mem::take(batches);
            guest.look_ahead(batches.make_contiguous(), self);
            self.agenda.batches = batches;
        }
        // Nothing may run after the last snapshot.
        while !self.is_shutting_down()
            && let Some(batch) = self.agenda.batches.pop_front()
        {
            let outer = self.agenda.lender.replace(batch.client);
            guest.run(&batch, self);
            self.agenda.lender = outer;
            self.agenda.patience.note_batch(batch.client, batch.input.len());
            self.lanes.order(batch.client, Order::TakeBack(batch));
        }
    }

    fn handle_departures(&mut self, guest: &mut dyn Guest) {
        for (client, departure) in std::mem::take(&mut self.agenda.departures) {
            // The turn that a long command has interrupted still counts on these two.
            if [self.agenda.lender, guest.core().busy_client()].contains(&Some(client)) {
                self.agenda.departures.push((client, departure));
            } else {
                guest.disconnect(client, departure, self);
                self.release(client);
            }
        }
    }

    fn accept(&mut self, guest: &mut dyn Guest) {
        let now = self.now().millis();
        if (now.plus_millis(1)..=now.plus_millis(ACCEPT_RETRY_MILLIS)).contains(&self.agenda.next_accept) {
            return;
        }
        self.agenda.next_accept = AT_ONCE;
        for _ in 0..ACCEPTS_PER_TURN {
            match self.listeners.accept(&guest.core().config) {
                Ok(Some((socket, peer, security))) => match guest.connect(peer, self) {
                    Ok(client) => self.adopt(client, socket, security),
                    Err(error) => refuse(&socket, security, &error),
                },
                Ok(None) => return self.agenda.next_accept = UnixMillis::NEVER,
                Err(error) => return self.agenda.next_accept = self.turn_away(guest.core(), &error, now),
            }
        }
    }

    /// Refuses those who are waiting, after accepting has failed. Returns when to try again.
    #[cold]
    fn turn_away(&mut self, core: &Core, error: &io::Error, now: UnixMillis) -> UnixMillis {
        self.agenda.spare_descriptor = None;
        let mut attempts = iter::from_fn(|| self.listeners.accept(&core.config).transpose()).peekable();
        // Without a descriptor, accepting fails even if nobody is there.
        let was_anyone_there = attempts.peek().is_some();
        for (socket, _, security) in attempts.take(ACCEPTS_PER_TURN).map_while(Result::ok) {
            refuse(&socket, security, &Error::TOO_MANY_CLIENTS);
        }
        self.agenda.spare_descriptor = self.agenda.poll.registry().try_clone().ok();
        if !was_anyone_there {
            return UnixMillis::NEVER;
        }
        core.log.warning(format_args!("Accepting client connection: {error}"));
        now.plus_millis(ACCEPT_RETRY_MILLIS)
    }
}

/// A new socket has room for one line, and if not, the client only misses the reason. Over TLS, giving
/// it would take a handshake.
fn refuse(socket: &Socket, security: Security, error: &Error) {
    if security == Security::Plain {
        let mut reply = Reply::default();
        reply.error(error.text());
        _ = connection::write(socket, &[IoSlice::new(&reply.into_bytes())]);
    }
}
