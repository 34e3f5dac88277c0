//! How long a command's calls took: a count for each band of durations.
//!
//! A duration's band is its top bit's position and the five bits after it, as in a small float:
//!
//! ```text
//! ticks   0 0 1 m m m m m x x x x        band = 32 × (number of x) + 1mmmmm
//! ```
//!
//! So bands are at most 3% wide, and counting a call takes a shift and an increment. Durations stay in
//! ticks until someone asks.

use crate::sys::Ticks;

const PRECISION_BITS: u32 = 5;
/// Minutes, at any processor's rate. Longer calls count as this long.
const TICKS_MAX: u64 = (1 << 40) - 1;
const BANDS: usize = band(TICKS_MAX) + 1;

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// Allocated by the first call, since most commands are never used.
    counts: Option<Box<[u64; BANDS]>>,
}

impl Histogram {
    #[inline(always)]
    pub fn record(&mut self, duration: Ticks) {
        self.counts.get_or_insert_with(empty_bands)[band(duration.0.min(TICKS_MAX)).min(BANDS - 1)] += 1;
    }

    pub fn count(&self) -> u64 {
        self.bands().map(|(_, count)| count).sum()
    }

    /// The bands that have calls, shortest first, each with its longest duration.
    pub fn bands(&self) -> impl Iterator<Item = (Ticks, u64)> {
        let counts = self.counts.iter().flat_map(|counts| counts.iter().copied().enumerate());
        counts.filter(|&(_, count)| count > 0).map(|(band, count)| (Ticks(longest_in(band)), count))
    }

    /// A duration that `percent` of the calls did not exceed.
    pub fn percentile(&self, percent: f64) -> Ticks {
        let (rank, mut seen) = ((self.count() as f64 * percent / 100.0).round() as u64, 0);
        let reaches_rank = |&(_, count): &(Ticks, u64)| {
            seen += count;
            seen >= rank
        };
        self.bands().find(reaches_rank).map(|(duration, _)| duration).unwrap_or_default()
    }
}

#[cold]
fn empty_bands() -> Box<[u64; BANDS]> {
    Box::new([0; BANDS])
}

#[inline(always)]
const fn band(ticks: u64) -> usize {
    let dropped_bits = (ticks | 1 << PRECISION_BITS).ilog2() - PRECISION_BITS;
    ((dropped_bits as usize) << PRECISION_BITS) + (ticks >> dropped_bits) as usize
}

fn longest_in(band: usize) -> u64 {
    let dropped_bits = (band >> PRECISION_BITS).saturating_sub(1);
    (((band - (dropped_bits << PRECISION_BITS)) as u64 + 1) << dropped_bits) - 1
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn percentiles_are_within_a_band_of_a_sorted_list() {
        let mut rng = SmallRng::seed_from_u64(1);
        let mut durations: Vec<u64> =
            (0..10_000).map(|_| rng.random::<u64>() >> rng.random_range(24..64)).collect();
        let mut histogram = Histogram::default();
        durations.iter().for_each(|&ticks| histogram.record(Ticks(ticks)));
        durations.sort_unstable();
        assert_eq!(histogram.count(), 10_000);
        for percent in 1..=100 {
            let (exact, found) = (durations[percent * 100 - 1], histogram.percentile(percent as f64).0);
            assert!((exact..=exact + exact / 32).contains(&found), "{percent}%: {found} for {exact}");
        }
    }

    #[test]
    fn endless_calls_land_in_the_last_band() {
        let mut histogram = Histogram::default();
        histogram.record(Ticks(u64::MAX));
        assert_eq!(histogram.percentile(0.0), Ticks(TICKS_MAX));
    }
}
