//! Sorted sets as maps: adding places, and reading them by name.

mod query;
pub mod search;

use super::prelude::*;
use super::sorted_set::add::{self, Rules};
use super::sorted_set::reader;
use crate::collections::Key;
use crate::resp::{parse_float, print_fixed_point};
use crate::value::SortedSet;
use crate::value::geohash::Point;

pub const FAMILY: Family = Family {
    group: Group::Geo,
    commands: &[
        Command::new("geoadd", -5, geoadd)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[RW, Update]))
            .members(4, 3)
            .docs(
                "3.2.0",
                "key [NX|XX] [CH] <longitude:float latitude:float member>...",
                "Adds places to a sorted set, or moves them.",
            ),
        reader("geopos", -2, geopos).members(2, 1).docs(
            "3.2.0",
            "key [member...]",
            "Returns the longitude and latitude of places.",
        ),
        reader("geohash", -2, geohash).members(2, 1).docs(
            "3.2.0",
            "key [member...]",
            "Returns the standard geohashes of places.",
        ),
        reader("geodist", -4, geodist).members(2, 1).docs(
            "3.2.0",
            "key member1 member2 [M|KM|FT|MI]",
            "Measures the distance between two places.",
        ),
    ],
};

const UNKNOWN_UNIT: Error = Error::new("ERR unsupported unit provided. please use M, KM, FT, MI");

/// A unit of length.
#[derive(Clone, Copy)]
struct Unit {
    meters: f64,
}

impl Unit {
    const METER: Self = Self { meters: 1.0 };

    fn parse(arg: &[u8]) -> Result<Self, Error> {
        match &*Keyword::new(arg) {
            b"M" => Ok(Self::METER),
            b"KM" => Ok(Self { meters: 1000.0 }),
            b"FT" => Ok(Self { meters: 0.3048 }),
            b"MI" => Ok(Self { meters: 1609.34 }),
            _ => Err(UNKNOWN_UNIT),
        }
    }

    fn measure(self, meters: f64) -> f64 {
        meters / self.meters
    }

    /// A distance is a string with four decimal places, in both protocols.
    fn reply(self, reply: &mut Reply, meters: f64) {
        let mut text = [0; 24];
        let start = print_fixed_point((self.measure(meters) * 1e4).round_ties_even() as u64, 4, &mut text);
        reply.bulk(&text[start..]);
    }
}

fn parse_point(longitude: &[u8], latitude: &[u8]) -> Result<Point, Error> {
    let (longitude, latitude) = parse_float(longitude).zip(parse_float(latitude)).ok_or(Error::NOT_FLOAT)?;
    Point::new(longitude, latitude)
        .ok_or_else(|| format!("ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}").into())
}

fn locate(set: Option<&SortedSet>, name: Key) -> Option<Point> {
    set?.score(name).map(Point::from_score)
}

fn reply_with_point(reply: &mut Reply, point: Option<Point>) {
    let Some(point) = point else { return reply.null_array() };
    reply.array(2);
    point.coordinates().into_iter().for_each(|degrees| reply.double(degrees));
}

fn geoadd(call: &mut Call) -> Outcome {
    let exclusive = Rules::ONLY_NEW | Rules::ONLY_EXISTING;
    let (rules, first) = Rules::parse(call.args, exclusive | Rules::COUNT_CHANGED);
    let (places @ [_, ..], []) = call.args[first..].as_chunks() else { return Err(Error::SYNTAX) };
    if rules.contains(exclusive) {
        return Err(Error::SYNTAX);
    }
    let names = call.keys_from(first + 2).step_by(3);
    let score = |&[longitude, latitude, _]: &[&[u8]; 3]| parse_point(longitude, latitude).map(Point::score);
    let members = places.iter().zip(names).map(|(place, name)| Ok((score(place)?, name)));
    let members: Vec<_> = members.collect::<Result<_, Error>>()?;
    add::add(call, rules, &members)
}

fn geopos(call: &mut Call) -> Outcome {
    describe(call, reply_with_point)
}

fn geohash(call: &mut Call) -> Outcome {
    describe(call, |reply, point| reply.bulk_or_null(point.map(Point::text)))
}

fn describe(call: &mut Call, write: fn(&mut Reply, Option<Point>)) -> Outcome {
    let names = call.keys_from(2);
    let set = call.db.read(call.key(1))?;
    call.reply.array(names.len());
    names.for_each(|name| write(call.reply, locate(set, name)));
    Ok(())
}

fn geodist(call: &mut Call) -> Outcome {
    let unit = match call.args[4..] {
        [] => Unit::METER,
        [unit] => Unit::parse(unit)?,
        _ => return Err(Error::SYNTAX),
    };
    let (from, to) = (call.key(2), call.key(3));
    let set = call.db.read(call.key(1))?;
    match locate(set, from).zip(locate(set, to)) {
        Some((from, to)) => unit.reply(call.reply, from.meters_to(to)),
        None => call.reply.null(),
    }
    Ok(())
}
