//! Work that time brings rather than a request.

use super::effects::INVALIDATIONS_PER_STEP;
use super::{Cause, ClientId, Context, Services};
use crate::sys::UnixMillis;

/// When each chore may next run.
#[derive(Default)]
pub struct Schedule {
    sweep: UnixMillis,
    /// Tests can stop the chores that come round by themselves: expiring keys, and closing idle clients.
    pub is_paused: bool,
}

/// Keys that fall due close together share a sweep, which makes each far cheaper.
const SWEEP_PAUSE_MILLIS: i64 = 10;
const SWEEPS_PER_TIME_CHECK: usize = 32;

impl<S: Services> Context<'_, S> {
    /// Does what is due, in one short step, and returns when to come again.
    pub(super) fn do_chores(&mut self) -> UnixMillis {
        self.read_clock();
        let now = self.db.now();
        self.core.stats.sample(now, || self.host.traffic());
        // A clock that was set back must not put the chores off.
        let schedule = &mut self.core.schedule;
        schedule.sweep = schedule.sweep.min(now.plus_millis(SWEEP_PAUSE_MILLIS));

        if self.core.pause.end() <= now {
            self.unpause();
        }
        if self.next_sweep() <= now {
            self.sweep();
        }
        self.retry_blocked();
        self.time_out_blocked();
        self.run_backlogs();
        let next_for_services = S::do_chores(self);
        // Those whom the services have answered may write, which gives the services more to do.
        let next_for_backlogs = if self.core.clients.has_resumed() { now } else { UnixMillis::NEVER };
        let next_for_blocked = self.core.blocked.next_timeout().min(self.next_retry());
        let deadlines = [
            self.next_sweep(),
            self.expire_own_keys(),
            self.patrol(),
            self.time_hot_keys(),
            next_for_blocked,
            self.core.pause.end(),
            self.evict_excess(),
            self.defragment(),
            next_for_services,
            next_for_backlogs,
        ];
        deadlines.into_iter().fold(self.send_invalidations(), Ord::min)
    }

    /// Does at once all that a jump of the clock has brought. `caller` has asked for it, and so is not idle.
    ///
    /// A deadline lasts through its own millisecond, but whoever moves the clock by a time to live
    /// expects the key to go. So those that the clock has landed on count as passed.
    pub fn catch_up_with_clock(&mut self, caller: Option<ClientId>) {
        self.read_clock();
        let (now, just_after) = (self.db.now(), self.db.now().plus_millis(1));
        if self.core.pause.end() <= now {
            self.unpause();
        }
        // One instant at a time, so that events come in the order of their deadlines.
        while self.db.next_sweep() <= just_after {
            self.db.set_now(self.db.next_sweep());
            while self.sweep_once() {}
        }
        self.db.set_now(now);
        self.retry_blocked();
        self.db.set_now(just_after);
        self.time_out_blocked();
        self.db.set_now(now);
        if let Some(caller) = caller {
            self.core.clients[caller].last_active = now;
        }
        self.look_in_on_all();
    }

    /// Returns when there will be more to send.
    fn send_invalidations(&mut self) -> UnixMillis {
        let core = &mut *self.core;
        let keys_max = core.config.tracking_table_max_keys;
        core.tracking.broadcast(&mut core.clients);
        core.tracking.shrink(keys_max, INVALIDATIONS_PER_STEP, &mut core.rng, &mut core.clients);
        if core.tracking.excess(keys_max) > 0 { self.db.now() } else { UnixMillis::NEVER }
    }

    fn next_sweep(&self) -> UnixMillis {
        let Schedule { sweep, is_paused } = self.core.schedule;
        if is_paused { UnixMillis::NEVER } else { self.db.next_sweep().max(sweep) }
    }

    fn sweep(&mut self) {
        let started = self.core.timer.read();
        loop {
            let finished = !(0..SWEEPS_PER_TIME_CHECK).all(|_| self.sweep_once());
            if finished {
                self.core.schedule.sweep = self.db.now().plus_millis(SWEEP_PAUSE_MILLIS);
            }
            if self.core.timer.step_is_over(started) || finished {
                break;
            }
        }
        self.core.stats.expiry_time += self.core.timer.last_reading() - started;
        self.note_latency_since("expire-cycle", started);
    }

    fn sweep_once(&mut self) -> bool {
        let more = self.db.sweep();
        if !self.db.journal.is_empty() {
            self.apply_effects(Cause::Server);
            self.finish_unit();
        }
        more
    }
}
