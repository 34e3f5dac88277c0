//! The host's part in tests: a clock that can be moved, late replies, and outages.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::lane::Order;
use super::listeners::Listeners;
use super::network::Network;
use crate::config::Config;
use crate::engine::{ClientId, Clock, Core, Ending, Output, Rig};

/// What is due by a frozen clock stays just as far off, so it is not worth waking often for.
const FROZEN_SLEEP_MIN: Duration = Duration::from_millis(10);
/// Longer than any test, and short enough to add to an instant.
const WAIT_MAX: Duration = Duration::from_secs(1 << 30);
const LISTEN_RETRY: Duration = Duration::from_secs(1);

pub struct Levers {
    pub clock: Clock,
    first_config: Box<Config>,
    /// What each client that is answered late is still to get, and when.
    late: HashMap<ClientId, (Instant, Vec<Output>)>,
    /// When the outage ends, if there is one.
    outage_end: Option<Instant>,
}

impl Levers {
    pub fn new(config: &Config) -> Self {
        Self {
            clock: Clock::REAL,
            first_config: config.clone().into(),
            late: HashMap::new(),
            outage_end: None,
        }
    }

    /// Gives the output back, unless it must wait.
    #[inline]
    pub fn pass(&mut self, client: ClientId, output: Output) -> Option<Output> {
        if !self.late.is_empty()
            && output.ending != Some(Ending::AtOnce)
            && let Some((_, held)) = self.late.get_mut(&client)
        {
            held.push(output);
            return None;
        }
        Some(output)
    }

    pub fn forget(&mut self, client: ClientId) {
        self.late.remove(&client);
    }

    /// How long to sleep really, given how long the engine could by its clock.
    #[inline]
    pub fn real_sleep(&self, sleep: Option<Duration>) -> Option<Duration> {
        let sleep = match (self.clock, sleep) {
            (Clock::Frozen(_), Some(sleep)) if !sleep.is_zero() => Some(sleep.max(FROZEN_SLEEP_MIN)),
            _ => sleep,
        };
        let next = self.late.values().map(|&(due, _)| due).chain(self.outage_end).min();
        sleep.into_iter().chain(next.map(|due| due.saturating_duration_since(Instant::now()))).min()
    }
}

impl Network {
    /// Ends the delays and the outage whose time is up.
    #[inline]
    pub fn end_due_faults(&mut self, core: &Core) {
        for (client, (_, held)) in self.levers.late.extract_if(|_, (due, _)| *due <= Instant::now()) {
            held.into_iter().for_each(|output| self.lanes.order(client, Order::Send(client, output)));
        }
        if self.levers.outage_end.is_some_and(|end| end <= Instant::now())
            && let Err(reason) = self.listen_again(&core.config)
        {
            core.log.warning(reason);
            self.stop_listening(Some(LISTEN_RETRY));
        }
    }
}

impl Rig for Network {
    fn clock(&mut self) -> &mut Clock {
        &mut self.levers.clock
    }

    fn first_config(&self) -> &Config {
        &self.levers.first_config
    }

    fn delay_replies(&mut self, client: ClientId, delay: Duration) {
        let due = Instant::now() + delay.min(WAIT_MAX);
        let (earlier, _) = self.levers.late.entry(client).or_insert((due, Vec::new()));
        *earlier = due.max(*earlier);
    }

    fn stop_listening(&mut self, duration: Option<Duration>) {
        self.listeners = Listeners::default();
        self.levers.outage_end = Some(Instant::now() + duration.unwrap_or(WAIT_MAX).min(WAIT_MAX));
    }

    fn listen_again(&mut self, config: &Config) -> Result<(), String> {
        if self.levers.outage_end.is_some() {
            self.listeners = Listeners::default();
            let listeners = Listeners::open(config, self.agenda.poll.registry());
            self.listeners = listeners.map_err(|error| error.to_string())?;
            self.levers.outage_end = None;
        }
        Ok(())
    }
}
