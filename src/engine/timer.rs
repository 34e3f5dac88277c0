//! Timing commands, and knowing when the wall clock must be read again.

use std::time::Duration;

use crate::sys::{Stopwatch, TickRate, Ticks};

/// Reads the stopwatch once per command: the end of one is the start of the next.
pub struct Timer {
    stopwatch: Stopwatch,
    last_reading: Ticks,
    clock_read_at: Ticks,
    clock_lifetime: Ticks,
    background_step: Ticks,
}

impl Timer {
    /// How far a command's idea of the time may lag.
    const CLOCK_LIFETIME: Duration = Duration::from_micros(100);
    /// The longest that background work keeps clients waiting.
    const BACKGROUND_STEP: Duration = Duration::from_micros(500);

    pub fn start() -> Self {
        let stopwatch = Stopwatch::start();
        let (now, rate) = (stopwatch.read(), stopwatch.rate());
        Self {
            stopwatch,
            last_reading: now,
            clock_read_at: now,
            clock_lifetime: rate.ticks(Self::CLOCK_LIFETIME),
            background_step: rate.ticks(Self::BACKGROUND_STEP),
        }
    }

    pub fn rate(&self) -> TickRate {
        self.stopwatch.rate()
    }

    #[inline(always)]
    pub fn read(&mut self) -> Ticks {
        self.last_reading = self.stopwatch.read();
        self.last_reading
    }

    #[inline(always)]
    pub fn last_reading(&self) -> Ticks {
        self.last_reading
    }

    #[inline]
    pub fn note_clock_read(&mut self) {
        self.clock_read_at = self.read();
    }

    #[inline(always)]
    pub fn clock_is_stale(&self) -> bool {
        self.last_reading - self.clock_read_at > self.clock_lifetime
    }

    /// Whether background work that began at `started` should give way to clients.
    pub fn step_is_over(&mut self, started: Ticks) -> bool {
        self.read() - started > self.background_step
    }
}
