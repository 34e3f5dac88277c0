//! Searching around a point: which scores may lie in an area, and which of those really do.

use std::f64::consts::FRAC_PI_2;
use std::ops::{Range, RangeInclusive};

use super::{EARTH_RADIUS_METERS, FINEST, LATITUDE, LONGITUDE, Point, interleave};

/// About half the equator.
const HALF_MAP_METERS: f64 = 20_037_726.37;

/// Keeps rounding from leaving out a cell that an area only just reaches.
const MARGIN_DEGREES: f64 = 1e-9;

/// Steps east and north from the centre's cell. Unsorted results have no promised order, but
/// clients' own tests expect the one that Redis gives, which is this.
const NEAREST_CELLS: [(i64, i64); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// In meters.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Circle {
        radius: f64,
    },
    /// Its width is measured at the latitude of each place, not at the centre's.
    Box {
        width: f64,
        height: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub center: Point,
    pub shape: Shape,
}

/// The columns and rows that an area touches in one grid, as steps from the cell of its centre.
struct Cover {
    level: u32,
    center: (i64, i64),
    east: RangeInclusive<i64>,
    north: RangeInclusive<i64>,
}

impl Area {
    /// How far `point` is from the centre, if it is inside.
    #[inline]
    pub fn meters_to(&self, point: Point) -> Option<f64> {
        let meters = || self.center.meters_to(point);
        let north_south = self.center.meters_to_latitude(point.latitude);
        match self.shape {
            // The first test needs no trigonometry. Its slack leaves the close calls to the second.
            Shape::Circle { radius } => {
                (north_south <= radius + 1.0).then(meters).filter(|&far| far <= radius)
            }
            Shape::Box { width, height } => {
                let east_west = || point.meters_to(Point { latitude: point.latitude, ..self.center });
                (north_south <= height / 2.0 && east_west() <= width / 2.0).then(meters)
            }
        }
    }

    /// A few disjoint ranges that hold the score of every place inside.
    pub fn score_ranges(&self) -> impl Iterator<Item = Range<f64>> {
        let mut cover = self.cover(self.level());
        if cover.level > 1 && !cover.is_within_neighbors() {
            cover = self.cover(cover.level - 1);
        }
        let shift = 2 * (FINEST - cover.level);
        cover.cells().into_iter().map(move |code| (code << shift) as f64..((code + 1) << shift) as f64)
    }

    /// A grid whose cells are about as large as the area. Towards the poles they get narrower.
    fn level(&self) -> u32 {
        let radius = match self.shape {
            Shape::Circle { radius } => radius,
            Shape::Box { width, height } => width.hypot(height) / 2.0,
        };
        let narrowing = [66.0, 80.0].iter().filter(|&&limit| self.center.latitude.abs() > limit).count();
        let level = (HALF_MAP_METERS / radius.abs()).log2().ceil() - 1.0 - narrowing as f64;
        level.clamp(1.0, FINEST.into()) as u32
    }

    fn cover(&self, level: u32) -> Cover {
        let Point { longitude, latitude } = self.center;
        let [across, along] = self.reach().map(|radians| radians.to_degrees().min(180.0) + MARGIN_DEGREES);
        let center = (LONGITUDE.cell(longitude, level), LATITUDE.cell(latitude, level));
        let east = |degrees| LONGITUDE.cell(longitude + degrees, level) - center.0;
        let north = |degrees| LATITUDE.cell(latitude + degrees, level).clamp(0, 1 << level) - center.1;
        Cover { level, center, east: east(-across)..=east(across), north: north(-along)..=north(along) }
    }

    /// The most that the longitude and the latitude of a place inside differ from the centre's, in radians.
    fn reach(&self) -> [f64; 2] {
        // The longitudes that an arc spans at a latitude, or all of them if it gets round the pole.
        let span = |arc: f64, latitude: f64| {
            if arc + latitude < FRAC_PI_2 {
                (arc.sin() / latitude.cos()).min(1.0).asin()
            } else {
                f64::INFINITY
            }
        };
        let latitude = self.center.latitude.abs().to_radians();
        match self.shape {
            Shape::Circle { radius } => {
                let arc = radius / EARTH_RADIUS_METERS;
                [span(arc, latitude), arc]
            }
            Shape::Box { width, height } => {
                let along = height / 2.0 / EARTH_RADIUS_METERS;
                let nearest_to_pole = (latitude + along).min(LATITUDE.limit.to_radians());
                [2.0 * span(width / 4.0 / EARTH_RADIUS_METERS, nearest_to_pole), along]
            }
        }
    }
}

impl Cover {
    fn is_within_neighbors(&self) -> bool {
        [&self.east, &self.north].iter().all(|steps| *steps.start() >= -1 && *steps.end() <= 1)
    }

    /// The code of each cell, once.
    fn cells(&self) -> Vec<u64> {
        let mut steps: Vec<_> =
            self.east.clone().flat_map(|east| self.north.clone().map(move |north| (east, north))).collect();
        steps.sort_by_key(|step| NEAREST_CELLS.iter().take_while(|&near| near != step).count());
        let (columns, mut cells) = (1 << self.level, Vec::with_capacity(steps.len()));
        for (east, north) in steps {
            let (column, row) = ((self.center.0 + east).rem_euclid(columns), self.center.1 + north);
            // Longitude 180 is the same meridian as -180, but has a column of its own.
            for column in std::iter::once(column).chain((column == 0).then_some(columns)) {
                let code = interleave(column, row);
                if !cells.contains(&code) {
                    cells.push(code);
                }
            }
        }
        cells
    }
}
