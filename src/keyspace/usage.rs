//! What an entry's 24-bit stamp says about its use. That depends on the eviction policy.
//!
//! ```text
//! recency     | seconds: 24                |     wraps round after 194 days
//! frequency   | minutes: 16   | count: 8   |
//! ```
//!
//! The count is logarithmic (Morris's counter): the higher it is, the less likely a use is to raise
//! it. It falls by one for each period without a use, which is worked out when it is next read.

use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::config::{Config, MaxmemoryPolicy};
use crate::sys::UnixMillis;
use crate::value::AccessStamp;

/// A new key starts above zero, so that it gets a chance to be used before it is evicted.
const NEW_KEY_COUNT: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    LastUse,
    LastChange,
    Frequency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
}

pub struct Usage {
    measure: Measure,
    evicts_by_last_use: bool,
    log_factor: u64,
    decay_minutes: u64,
    seconds: u32,
    minutes: u16,
    /// While set, commands leave existing keys' stamps as they are.
    pub is_frozen: bool,
    rng: SmallRng,
}

impl Usage {
    pub(super) fn new(seed: u64) -> Self {
        let (measure, rng) = (Measure::LastUse, SmallRng::seed_from_u64(seed));
        Self {
            measure,
            evicts_by_last_use: false,
            log_factor: 0,
            decay_minutes: 0,
            seconds: 0,
            minutes: 0,
            is_frozen: false,
            rng,
        }
    }

    pub(super) fn configure(&mut self, config: &Config) {
        self.measure = match config.maxmemory_policy {
            MaxmemoryPolicy::AllKeysLfu | MaxmemoryPolicy::VolatileLfu => Measure::Frequency,
            MaxmemoryPolicy::AllKeysLrm | MaxmemoryPolicy::VolatileLrm => Measure::LastChange,
            _ => Measure::LastUse,
        };
        self.evicts_by_last_use =
            matches!(config.maxmemory_policy, MaxmemoryPolicy::AllKeysLru | MaxmemoryPolicy::VolatileLru);
        (self.log_factor, self.decay_minutes) = (config.lfu_log_factor.into(), config.lfu_decay_time);
    }

    pub(super) fn set_now(&mut self, now: UnixMillis) {
        (self.seconds, self.minutes) = ((now.0 / 1000) as u32, (now.0 / 60_000) as u16);
    }

    pub fn seed(&mut self, seed: u64) {
        self.rng = SmallRng::seed_from_u64(seed);
    }

    pub fn measure(&self) -> Measure {
        self.measure
    }

    /// Other policies measure the last use too, but only to report it.
    pub fn evicts_by_last_use(&self) -> bool {
        self.evicts_by_last_use
    }

    #[inline]
    pub fn idle_time(&self, stamp: AccessStamp) -> Duration {
        Duration::from_secs((self.seconds.wrapping_sub(stamp.number()) & AccessStamp::MASK).into())
    }

    #[inline]
    pub fn frequency(&self, stamp: AccessStamp) -> u8 {
        let (minutes, count) = ((stamp.number() >> 8) as u16, stamp.number() as u8);
        let idle_minutes = u64::from(self.minutes.wrapping_sub(minutes));
        if idle_minutes < self.decay_minutes || self.decay_minutes == 0 {
            return count;
        }
        count.saturating_sub(u8::try_from(idle_minutes / self.decay_minutes).unwrap_or(u8::MAX))
    }

    /// The stamp of a key that comes from elsewhere with this history. What the policy does not
    /// measure is ignored, and without the rest the key counts as new.
    pub fn stamp_for(&self, idle_time: Option<Duration>, frequency: Option<u8>) -> AccessStamp {
        if self.measure == Measure::Frequency {
            return self.counted(frequency.unwrap_or(NEW_KEY_COUNT));
        }
        let idle = idle_time.unwrap_or_default().as_secs().min(AccessStamp::MASK.into());
        AccessStamp::new(self.seconds.wrapping_sub(idle as u32))
    }

    /// What `stamp` becomes when a command looks its key up.
    #[inline(always)]
    pub(super) fn after_lookup(&mut self, stamp: AccessStamp) -> AccessStamp {
        match self.measure {
            Measure::LastUse if !self.is_frozen => AccessStamp::new(self.seconds),
            Measure::Frequency if !self.is_frozen => self.count_use(stamp),
            _ => stamp,
        }
    }

    /// What `stamp` becomes when its value has been changed, after a lookup.
    #[inline(always)]
    pub(super) fn after_change(&self, stamp: AccessStamp) -> AccessStamp {
        if self.measure == Measure::LastChange { AccessStamp::new(self.seconds) } else { stamp }
    }

    /// Both of the above.
    #[inline(always)]
    pub(super) fn after_write(&mut self, stamp: AccessStamp) -> AccessStamp {
        let stamp = self.after_lookup(stamp);
        self.after_change(stamp)
    }

    #[inline]
    fn count_use(&mut self, stamp: AccessStamp) -> AccessStamp {
        let count = self.frequency(stamp);
        let odds = u64::from(count.saturating_sub(NEW_KEY_COUNT)) * self.log_factor + 1;
        let rises = self.rng.random_range(0..odds) == 0;
        self.counted(count.saturating_add(rises.into()))
    }

    #[inline]
    fn counted(&self, count: u8) -> AccessStamp {
        AccessStamp::new(u32::from(self.minutes) << 8 | u32::from(count))
    }
}
