use rand::RngExt;
use rand::rngs::SmallRng;

use super::*;
use crate::value::testing;

/// Somewhere within `degrees` of a point, or on the edge of the map.
fn near(point: Point, degrees: f64, rng: &mut SmallRng) -> Point {
    let mut shift = |from: f64| from + rng.random_range(-degrees..degrees);
    let longitude = (shift(point.longitude) + 540.0).rem_euclid(360.0) - 180.0;
    let latitude = shift(point.latitude).clamp(-LATITUDE.limit, LATITUDE.limit);
    Point::new(if rng.random_ratio(1, 20) { 180.0 } else { longitude }, latitude).unwrap()
}

#[test]
fn a_place_has_the_digits_that_redis_gives_it() {
    let score = Point::new(13.361389, 38.115556).unwrap().score();
    assert_eq!(score, 3_479_099_956_230_698.0);
    let palermo = Point::from_score(score);
    assert_eq!(palermo.coordinates(), [13.361389338970184, 38.1155563954963]);
    assert_eq!(&palermo.text(), b"sqc8b49rny0");
}

#[test]
fn a_few_ranges_hold_each_place_in_an_area_once() {
    let rng = &mut testing::rng();
    let mut inside = 0;
    for _ in 0..4000 {
        let center = near(Point { longitude: 0.0, latitude: 0.0 }, 100.0, rng);
        let center = Point { longitude: (center.longitude * 1.9).clamp(-180.0, 180.0), ..center };
        let [width, height] = [(); 2].map(|()| 10f64.powf(rng.random_range(0.0..7.7)));
        let shape = if rng.random() { Shape::Box { width, height } } else { Shape::Circle { radius: width } };
        let area = Area { center, shape };
        let ranges: Vec<_> = area.score_ranges().collect();
        assert!(ranges.len() <= 64, "{area:?}");
        for _ in 0..100 {
            let score = near(center, (width / rng.random_range(5e3..2e5)).min(180.0), rng).score();
            if area.meters_to(Point::from_score(score)).is_some() {
                assert_eq!(
                    ranges.iter().filter(|range| range.contains(&score)).count(),
                    1,
                    "{area:?} {score}"
                );
                inside += 1;
            }
        }
    }
    assert!(inside > 50_000);
}
