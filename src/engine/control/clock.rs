//! A clock that follows the real one until a test takes hold of it.

use crate::sys::UnixMicros;

/// Each method is told the real time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Running { micros_ahead: i64 },
    Frozen(UnixMicros),
}

impl Clock {
    pub const REAL: Self = Self::Running { micros_ahead: 0 };
    /// The end of the year 9999, which leaves room for any sum of times.
    pub const LATEST: UnixMicros = UnixMicros(253_402_300_799_999_999);

    #[inline]
    pub fn read(self, real: UnixMicros) -> UnixMicros {
        match self {
            Self::Running { micros_ahead } => UnixMicros(real.0 + micros_ahead),
            Self::Frozen(time) => time,
        }
    }

    /// It stays frozen, or runs on from there.
    pub fn set(&mut self, time: UnixMicros, real: UnixMicros) {
        *self = match self {
            Self::Running { .. } => Self::Running { micros_ahead: time.0 - real.0 },
            Self::Frozen(_) => Self::Frozen(time),
        };
    }

    pub fn freeze(&mut self, real: UnixMicros) {
        *self = Self::Frozen(self.read(real));
    }

    pub fn resume(&mut self, real: UnixMicros) {
        *self = Self::Running { micros_ahead: self.read(real).0 - real.0 };
    }
}
