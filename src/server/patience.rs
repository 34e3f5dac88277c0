//! Waiting for events: asleep, or for a moment awake.
//!
//! Waking a sleeping thread takes about as long as all the rest of a round trip over loopback. So
//! when a lone client is sending one request at a time, as a test suite does, the server polls for
//! the next one before it sleeps. With more clients or a pipeline there is other work to overlap
//! with, and polling would only burn CPU.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use mio::{Events, Poll};

use crate::engine::ClientId;
use crate::sys;

/// How many lone requests in a row one client must send before the server polls for it.
const STREAK_MIN: u32 = 4;
/// Each poll in vain doubles that, up to this.
const STREAK_MAX: u32 = 1024;

pub struct Patience {
    /// On a machine with one core, polling would only keep the client from running.
    has_spare_core: Option<bool>,
    client: ClientId,
    streak: u32,
    streak_needed: u32,
}

impl Patience {
    pub fn new() -> Self {
        Self { has_spare_core: None, client: ClientId::default(), streak: 0, streak_needed: STREAK_MIN }
    }

    #[inline]
    pub fn note_batch(&mut self, client: ClientId, requests: usize) {
        let continues = std::mem::replace(&mut self.client, client) == client && requests == 1;
        self.streak = if continues { self.streak.saturating_add(1) } else { 0 };
    }

    /// Waits for events until `timeout`, and spends up to `polling` of that awake if it should pay.
    pub fn wait(
        &mut self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
        polling: Duration,
    ) {
        let polling = timeout.map_or(polling, |timeout| timeout.min(polling));
        if self.streak >= self.streak_needed && !polling.is_zero() && self.has_spare_core() {
            if poll_for(poll, events, polling) {
                self.streak_needed = STREAK_MIN.max(self.streak_needed - self.streak_needed.div_ceil(8));
                return;
            }
            (self.streak, self.streak_needed) = (0, STREAK_MAX.min(self.streak_needed * 2));
        }
        sleep(poll, events, timeout);
    }

    fn has_spare_core(&mut self) -> bool {
        *self.has_spare_core.get_or_insert_with(|| sys::core_count() > 1)
    }
}

fn poll_for(poll: &mut Poll, events: &mut Events, duration: Duration) -> bool {
    let started = Instant::now();
    loop {
        sleep(poll, events, Some(Duration::ZERO));
        if !events.is_empty() || started.elapsed() >= duration {
            return !events.is_empty();
        }
    }
}

/// A signal may end it early, with no events.
pub fn sleep(poll: &mut Poll, events: &mut Events, timeout: Option<Duration>) {
    if let Err(error) = poll.poll(events, timeout) {
        assert_eq!(error.kind(), ErrorKind::Interrupted, "polling failed: {error}");
    }
}
