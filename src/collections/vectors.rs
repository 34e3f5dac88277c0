//! Running a plain loop with the widest vector instructions that the processor has.
//!
//! A kernel is a safe closure marked `#[inline(always)]`. It is compiled once for each instruction
//! set, and the compiler vectorises each copy, so the portable twin is the same source.

use multiversion::multiversion;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vectors {
    #[default]
    Widest,
    /// Only what every processor of the architecture has.
    Baseline,
}

impl Vectors {
    #[inline]
    pub fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        match self {
            Self::Widest => run_widest(kernel),
            Self::Baseline => kernel(),
        }
    }
}

#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512vl+avx512vbmi+avx512vpopcntdq+popcnt",
    "x86_64+avx2+popcnt",
    "x86_64+popcnt"
))]
fn run_widest<R, K: FnOnce() -> R>(kernel: K) -> R {
    kernel()
}
