//! `activedefrag`: when to pack the heap, and how much of the time to spend on it.

use super::Context;
use crate::config::Config;
use crate::keyspace::Pass;
use crate::sys::{self, Mover, Ticks, UnixMillis};

const CHECK_MILLIS: i64 = 100;
const KEYS_PER_TIME_CHECK: usize = 16;

#[derive(Default)]
pub struct Defrag {
    /// The pass under way, and the percentage of the time that it may take.
    running: Option<(Pass, u32)>,
    next_step: UnixMillis,
    /// What the last pass could not mend. Another is pointless until there is much more.
    stubborn_bytes: usize,
    pub moved: u64,
    pub kept: u64,
    pub time: Ticks,
}

impl Defrag {
    /// Zero while no pass is under way.
    pub fn share_percent(&self) -> u32 {
        self.running.map_or(0, |(_, percent)| percent)
    }
}

impl<S> Context<'_, S> {
    /// Returns when to come again.
    pub(super) fn defragment(&mut self) -> UnixMillis {
        let (defrag, now) = (&mut self.core.defrag, self.db.now());
        if !self.core.config.activedefrag {
            (defrag.running, defrag.stubborn_bytes) = (None, 0);
            return UnixMillis::NEVER;
        }
        if (now.plus_millis(1)..=now.plus_millis(CHECK_MILLIS)).contains(&defrag.next_step) {
            return defrag.next_step;
        }
        defrag.next_step = now.plus_millis(CHECK_MILLIS);
        // While a child shares the heap, moving a block would copy two pages.
        if !self.core.memory.is_shared_with_child {
            defrag.running =
                defrag.running.or_else(|| Some((Pass::default(), defrag.share_needed(&self.core.config)?)));
            self.step();
        }
        self.core.defrag.next_step
    }

    fn step(&mut self) {
        let Some((mut pass, percent)) = self.core.defrag.running else { return };
        let (started, Some(mut mover)) = (self.core.timer.read(), Mover::start()) else { return };
        let whole_size_max = self.core.config.active_defrag_max_scan_fields;
        let mut has_more = true;
        while has_more && !self.core.timer.step_is_over(started) {
            has_more =
                (0..KEYS_PER_TIME_CHECK).all(|_| self.db.defragment(&mut pass, whole_size_max, &mut mover));
        }
        let defrag = &mut self.core.defrag;
        (defrag.moved, defrag.kept) = (defrag.moved + mover.moved, defrag.kept + mover.kept);
        defrag.time += self.core.timer.last_reading() - started;
        defrag.running = has_more.then_some((pass, percent));
        if has_more {
            // A step takes half a millisecond.
            defrag.next_step = self.db.now().plus_millis(i64::from(50 / percent.max(1)));
        } else {
            defrag.stubborn_bytes = sys::heap_usage().map_or(0, |heap| heap.active - heap.allocated);
        }
    }
}

impl Defrag {
    /// `None` if the heap is packed well enough.
    fn share_needed(&mut self, config: &Config) -> Option<u32> {
        let heap = sys::heap_usage()?;
        let wasted = heap.active.saturating_sub(heap.allocated);
        self.stubborn_bytes = self.stubborn_bytes.min(wasted);
        let percent = u32::try_from(wasted * 100 / heap.allocated).unwrap_or(u32::MAX);
        let (lower, upper) = (config.active_defrag_threshold_lower, config.active_defrag_threshold_upper);
        if wasted < config.active_defrag_ignore_bytes
            || percent < lower
            || wasted <= self.stubborn_bytes / 4 * 5
        {
            return None;
        }
        let (least, most) = (config.active_defrag_cycle_min, config.active_defrag_cycle_max);
        let span = upper.saturating_sub(lower).max(1);
        Some(least + most.saturating_sub(least) * (percent - lower).min(span) / span)
    }
}
