//! Places on Earth as the scores of a sorted set.
//!
//! The map is a grid of 2^26 columns by 2^26 rows, and a score interleaves the bits of a place's
//! column and row. The places in one cell of any coarser grid then share a prefix, and so are one
//! range of scores.
//!
//! ```text
//! score   | c25 r25 | c24 r24 | ... | c0 r0 |      52 bits, which a double holds exactly
//! ```
//!
//! Clients compare the digits of coordinates and distances, so the constants and the order of the
//! float operations are not ours to choose.

mod area;
#[cfg(test)]
mod tests;

pub use area::{Area, Shape};

const EARTH_RADIUS_METERS: f64 = 6_372_797.560_856;

/// The bits of a column or a row in a score.
const FINEST: u32 = 26;

const LONGITUDE: Axis = Axis { limit: 180.0 };
/// As far as the square Mercator map reaches.
const LATITUDE: Axis = Axis { limit: 85.051_128_78 };
/// What the standard geohash text divides instead.
const WHOLE_LATITUDE: Axis = Axis { limit: 90.0 };

/// In degrees, and on the map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    longitude: f64,
    latitude: f64,
}

impl Point {
    pub fn new(longitude: f64, latitude: f64) -> Option<Self> {
        let is_on_map = longitude.abs() <= LONGITUDE.limit && latitude.abs() <= LATITUDE.limit;
        is_on_map.then_some(Self { longitude, latitude })
    }

    /// The middle of a score's cell. Any score gives some point, even one that `ZADD` made up.
    #[inline]
    pub fn from_score(score: f64) -> Self {
        let code = score as i64 as u64;
        Self { longitude: LONGITUDE.middle(even_bits(code >> 1)), latitude: LATITUDE.middle(even_bits(code)) }
    }

    pub fn score(self) -> f64 {
        self.code(LATITUDE) as f64
    }

    /// Longitude, then latitude.
    pub fn coordinates(self) -> [f64; 2] {
        [self.longitude, self.latitude]
    }

    /// The standard geohash. A score has too few bits for its eleventh character, which is always `0`.
    pub fn text(self) -> [u8; 11] {
        const ALPHABET: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let bits = self.code(WHOLE_LATITUDE) >> 2 << 5;
        std::array::from_fn(|index| ALPHABET[(bits >> (5 * (10 - index)) & 31) as usize])
    }

    /// Along a great circle, by the haversine formula.
    #[inline]
    pub fn meters_to(self, other: Self) -> f64 {
        let half_sine = |from: f64, to: f64| ((to.to_radians() - from.to_radians()) / 2.0).sin();
        let across = half_sine(self.longitude, other.longitude);
        if across == 0.0 {
            return self.meters_to_latitude(other.latitude);
        }
        let along = half_sine(self.latitude, other.latitude);
        let cosines = self.latitude.to_radians().cos() * other.latitude.to_radians().cos();
        let haversine = along * along + cosines * across * across;
        2.0 * EARTH_RADIUS_METERS * haversine.min(1.0).sqrt().asin()
    }

    #[inline]
    fn meters_to_latitude(self, latitude: f64) -> f64 {
        EARTH_RADIUS_METERS * (latitude.to_radians() - self.latitude.to_radians()).abs()
    }

    fn code(self, latitudes: Axis) -> u64 {
        interleave(LONGITUDE.cell(self.longitude, FINEST), latitudes.cell(self.latitude, FINEST))
    }
}

/// The degrees from `-limit` to `limit`.
#[derive(Clone, Copy)]
struct Axis {
    limit: f64,
}

impl Axis {
    /// Which of 2^`level` cells holds `degrees`. The upper limit itself is one past the last cell.
    fn cell(self, degrees: f64, level: u32) -> i64 {
        ((degrees + self.limit) / (2.0 * self.limit) * f64::from(1 << level)).floor() as i64
    }

    #[inline]
    fn middle(self, cell: u32) -> f64 {
        let edge = |cell: f64| cell / f64::from(1 << FINEST) * (2.0 * self.limit) - self.limit;
        ((edge(cell.into()) + edge(f64::from(cell) + 1.0)) / 2.0).min(self.limit)
    }
}

/// Runs of 1, 2, 4, 8, 16 and 32 bits, with as many clear bits between them.
const RUNS: [u64; 6] =
    [u64::MAX / 3, u64::MAX / 5, u64::MAX / 17, u64::MAX / 257, u64::MAX / 65_537, u64::MAX >> 32];

fn interleave(column: i64, row: i64) -> u64 {
    let spread =
        |bits: i64| (0..5).rev().fold(bits as u64, |bits, step| (bits | bits << (1 << step)) & RUNS[step]);
    spread(column) << 1 | spread(row)
}

#[inline]
fn even_bits(code: u64) -> u32 {
    (0..5).fold(code & RUNS[0], |bits, step| (bits | bits >> (1 << step)) & RUNS[step + 1]) as u32
}
