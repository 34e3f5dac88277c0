//! Wall-clock instants, and a stopwatch cheap enough to read after every command.

use std::ops::{AddAssign, Mul, Sub};
use std::time::{Duration, Instant, SystemTime};

/// Milliseconds since the Unix epoch: the unit of deadlines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnixMillis(pub i64);

impl UnixMillis {
    pub const NEVER: Self = Self(i64::MAX);

    pub fn plus_millis(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

/// Microseconds since the Unix epoch: what a clock reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnixMicros(pub i64);

impl UnixMicros {
    pub fn now() -> Self {
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(elapsed.as_secs() as i64 * 1_000_000 + i64::from(elapsed.subsec_micros()))
    }

    pub fn millis(self) -> UnixMillis {
        UnixMillis(self.0 / 1000)
    }
}

/// A reading of a [`Stopwatch`], or the difference of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticks(pub u64);

impl Sub for Ticks {
    type Output = Self;

    /// Saturates, because two cores' counters may disagree slightly.
    #[inline]
    fn sub(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }
}

impl Mul<u32> for Ticks {
    type Output = Self;

    fn mul(self, factor: u32) -> Self {
        Self(self.0.saturating_mul(factor.into()))
    }
}

impl AddAssign for Ticks {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

/// The processor's cycle counter where there is one: a tenth of the cost of `clock_gettime`.
#[derive(Clone, Copy, Debug)]
pub struct Stopwatch {
    started: Instant,
    first_reading: Ticks,
}

impl Stopwatch {
    /// Long enough to learn the counter's rate to a percent. The estimate improves as time passes.
    const CALIBRATION: Duration = Duration::from_micros(10);

    pub fn start() -> Self {
        let mut stopwatch = Self { started: Instant::now(), first_reading: Ticks(0) };
        stopwatch.first_reading = stopwatch.read();
        while stopwatch.started.elapsed() < Self::CALIBRATION {}
        stopwatch
    }

    #[inline(always)]
    pub fn read(&self) -> Ticks {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has this instruction, and it touches no memory.
        return Ticks(unsafe { std::arch::x86_64::_rdtsc() });
        #[cfg(not(target_arch = "x86_64"))]
        return Ticks(self.started.elapsed().as_nanos() as u64);
    }

    /// The counter's rate, as measured since the start.
    pub fn rate(&self) -> TickRate {
        let ticks = (self.read() - self.first_reading).0.max(1);
        TickRate { per_second: ticks as f64 / self.started.elapsed().as_secs_f64() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TickRate {
    per_second: f64,
}

impl TickRate {
    pub fn ticks(self, duration: Duration) -> Ticks {
        Ticks((duration.as_secs_f64() * self.per_second) as u64)
    }

    pub fn duration(self, ticks: Ticks) -> Duration {
        Duration::try_from_secs_f64(ticks.0 as f64 / self.per_second).unwrap_or(Duration::MAX)
    }
}
