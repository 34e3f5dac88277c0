//! Those who look at commands once they have run: the slow log, the latency monitor, `MONITOR` and `HOTKEYS`.
//!
//! Dispatch compares each command's duration with one threshold, the lowest that any of them has. Those
//! who want every command set it to zero. So all of this costs one branch until it is used.

mod histogram;
mod hot_keys;
mod monitors;
mod slow_log;
mod spikes;

use std::time::Duration;

pub use histogram::Histogram;
pub use hot_keys::{HotKeys, Metric, Plan};
pub use slow_log::{SlowLog, SlowTotals};
pub use spikes::{Series, Spikes};

use super::client::State;
use super::command::{Flag, Listed};
use super::{ClientId, Context, Core};
use crate::sys::Ticks;

#[derive(Default)]
pub struct Observers {
    pub(super) threshold: Ticks,
    pub slow_log: SlowLog,
    pub spikes: Spikes,
    pub hot_keys: Option<HotKeys>,
    monitors: Vec<ClientId>,
    /// The client whose script is running.
    pub script_client: Option<ClientId>,
}

/// A command that has just run.
pub(super) struct Finished<'a, S: 'static> {
    pub client: ClientId,
    pub listed: &'a Listed<S>,
    pub args: &'a [&'a [u8]],
    pub elapsed: Ticks,
    /// `None` if it has blocked.
    pub reply_bytes: Option<usize>,
}

const REDACTED: &[u8] = b"(redacted)";

/// `args`, without any password.
fn redacted<'a, S>(listed: &Listed<S>, args: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let mut shown = args.to_vec();
    let secrets = listed.command.secret_finder.map(|finder| finder(args));
    secrets.into_iter().flatten().for_each(|index| shown[index] = REDACTED);
    shown
}

impl Core {
    /// Call it after changing who observes, or their settings.
    pub fn update_observers(&mut self) {
        let observers = &self.observers;
        let sees_all =
            !observers.monitors.is_empty() || observers.hot_keys.as_ref().is_some_and(HotKeys::is_active);
        let thresholds = [sees_all.then_some(Duration::ZERO), self.slow_threshold(), self.spike_threshold()];
        let lowest = thresholds.into_iter().flatten().min().unwrap_or(Duration::MAX);
        // The counter's rate is only roughly known at the start, so this errs towards a second look.
        self.observers.threshold = self.timer.rate().ticks(lowest / 2);
    }

    /// Tells the latency monitor how long some work has held up the clients.
    pub fn note_latency(&mut self, event: &'static str, duration: Duration, now: crate::sys::UnixMillis) {
        if self.spike_threshold().is_some_and(|threshold| duration >= threshold) {
            self.observers.spikes.add(event, duration, now);
        }
    }

    fn slow_threshold(&self) -> Option<Duration> {
        self.config.slowlog_log_slower_than.try_into().ok().map(Duration::from_micros)
    }

    fn spike_threshold(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.config.latency_monitor_threshold))
            .filter(|threshold| !threshold.is_zero())
    }
}

impl<S> Context<'_, S> {
    /// As `note_latency`, for work that ends now. Its time is no command's.
    #[inline]
    pub fn note_latency_since(&mut self, event: &'static str, started: Ticks) {
        let elapsed = self.core.timer.read() - started;
        if self.core.config.latency_monitor_threshold > 0 {
            self.core.note_latency(event, self.core.timer.rate().duration(elapsed), self.db.now());
        }
    }

    #[cold]
    pub(super) fn observe(&mut self, command: Finished<S>) {
        let Finished { client, listed, args, elapsed, reply_bytes } = command;
        if self.core.conditions.contains(super::Conditions::LOADING)
            && self.core.clients[client].is_internal()
        {
            return;
        }
        let (duration, now) = (self.core.timer.rate().duration(elapsed), self.host.now().millis());
        // A request that runs again after blocking has been shown already.
        if !listed.flags.contains(Flag::SkipMonitor) && self.core.clients[client].state != State::Waiting {
            self.show_to_monitors(client, listed, args);
        }
        self.core.note_latency(
            if listed.flags.contains(Flag::Fast) { "fast-command" } else { "command" },
            duration,
            now,
        );
        if let Some(reply_bytes) = reply_bytes {
            let is_slow = self.core.slow_threshold().is_some_and(|threshold| duration >= threshold);
            if is_slow && !listed.flags.contains(Flag::SkipSlowlog) {
                self.log_slow(client, listed, args, duration, now);
            }
            self.weigh_keys(listed, args, duration, reply_bytes);
        }
        // The next command is not to blame for all this.
        self.core.timer.read();
    }
}
