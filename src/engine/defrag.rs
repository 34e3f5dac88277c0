//! `activedefrag`: when to pack the heap, and how much of the time to spend on it.

use super::{Context, Services};
use crate::collections::footprint::Progress;
use crate::config::Config;
use crate::keyspace::Pass;
use crate::sys::{self, HeapUsage, Mover, Ticks, UnixMillis};

const CHECK_MILLIS: i64 = 100;
const KEYS_PER_TIME_CHECK: usize = 4;

#[derive(Default)]
pub struct Defrag {
    running: Option<Run>,
    next_step: UnixMillis,
    /// The rest that steps have earned, beyond the whole milliseconds that `next_step` gives them.
    rest_micros: u64,
    /// What a whole pass could not mend. Another is pointless until there is much more.
    stubborn_bytes: usize,
    pub moved: u64,
    pub kept: u64,
    pub time: Ticks,
}

#[derive(Clone, Copy)]
struct Run {
    stage: Stage,
    /// As it began.
    heap: HeapUsage,
}

/// What a pass goes over, in this order.
#[derive(Clone, Copy)]
enum Stage {
    Keys(Pass),
    Channels(Progress),
    Services(Progress),
}

impl Defrag {
    /// The percentage of the time that the pass under way may take. Zero if there is none.
    pub fn share_percent(&self, config: &Config) -> u32 {
        let Some(run) = self.running.filter(|_| config.activedefrag) else { return 0 };
        let (lower, upper) = (config.active_defrag_threshold_lower, config.active_defrag_threshold_upper);
        let (least, most) = (config.active_defrag_cycle_min, config.active_defrag_cycle_max);
        let span = upper.saturating_sub(lower).max(1);
        least + most.saturating_sub(least) * waste_percent(run.heap).saturating_sub(lower).min(span) / span
    }

    /// `None` if the heap is packed well enough.
    fn begin(&mut self, config: &Config) -> Option<Run> {
        let heap = sys::heap_usage()?;
        self.stubborn_bytes = self.stubborn_bytes.min(heap.wasted());
        let is_needed = heap.wasted() >= config.active_defrag_ignore_bytes
            && waste_percent(heap) >= config.active_defrag_threshold_lower
            && heap.wasted() > self.stubborn_bytes / 4 * 5;
        is_needed.then(|| Run { stage: Stage::Keys(Pass::default()), heap })
    }

    /// Waste that has shrunk may shrink further, and what has grown may lie behind the pass.
    fn end(&mut self, run: Run) {
        let (before, after) = (run.heap.wasted(), sys::heap_usage().map_or(0, HeapUsage::wasted));
        self.stubborn_bytes = if before.abs_diff(after) <= before / 8 { after } else { 0 };
        self.running = None;
    }
}

fn waste_percent(heap: HeapUsage) -> u32 {
    u32::try_from(heap.wasted() * 100 / heap.allocated.max(1)).unwrap_or(u32::MAX)
}

impl<S: Services> Context<'_, S> {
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
            defrag.running = defrag.running.or_else(|| defrag.begin(&self.core.config));
            self.step();
        }
        self.core.defrag.next_step
    }

    fn step(&mut self) {
        let Some(run) = self.core.defrag.running else { return };
        let (started, Some(mut mover)) = (self.core.timer.read(), Mover::start()) else { return };
        let mut next = Some(run.stage);
        while let Some(stage) = next.filter(|_| !self.core.timer.step_is_over(started)) {
            next = self.advance(stage, &mut mover);
        }
        let (elapsed, defrag) = (self.core.timer.read() - started, &mut self.core.defrag);
        (defrag.moved, defrag.kept) = (defrag.moved + mover.moved, defrag.kept + mover.kept);
        defrag.time += elapsed;
        let Some(stage) = next else { return defrag.end(run) };
        defrag.running = Some(Run { stage, ..run });
        let micros = self.core.timer.rate().duration(elapsed).as_micros() as u64;
        defrag.rest_micros += micros * 100 / u64::from(defrag.share_percent(&self.core.config));
        defrag.next_step = self.db.now().plus_millis(CHECK_MILLIS.min((defrag.rest_micros / 1000) as i64));
        defrag.rest_micros %= 1000;
    }

    /// `None` at the end of the pass.
    fn advance(&mut self, stage: Stage, mover: &mut Mover) -> Option<Stage> {
        let (start, whole_size_max) = (Progress::default(), self.core.config.active_defrag_max_scan_fields);
        Some(match stage {
            Stage::Keys(mut pass) => {
                let has_more =
                    (0..KEYS_PER_TIME_CHECK).all(|_| self.db.defragment(&mut pass, whole_size_max, mover));
                if has_more { Stage::Keys(pass) } else { Stage::Channels(start) }
            }
            Stage::Channels(progress) => {
                self.core.pubsub.compact(progress, mover).map_or(Stage::Services(start), Stage::Channels)
            }
            Stage::Services(progress) => Stage::Services(self.services.compact(progress, mover)?),
        })
    }
}
