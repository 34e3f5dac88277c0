//! The arguments of a search, in both its syntaxes.

use super::{Unit, locate, parse_point};
use crate::collections::Key;
use crate::commands::prelude::*;
use crate::resp::parse_float;
use crate::value::SortedSet;
use crate::value::geohash::{Area, Point, Shape};

const UNKNOWN_MEMBER: Error = Error::new("ERR could not decode requested zset member");
const BAD_RADIUS: Error = Error::new("ERR need numeric radius");
const BAD_WIDTH: Error = Error::new("ERR need numeric width");
const BAD_HEIGHT: Error = Error::new("ERR need numeric height");
const NEGATIVE_RADIUS: Error = Error::new("ERR radius cannot be negative");
const NEGATIVE_SIDE: Error = Error::new("ERR height or width cannot be negative");
const BAD_COUNT: Error = Error::new("ERR COUNT must be > 0");
const ANY_WITHOUT_COUNT: Error = Error::new("ERR the ANY argument requires COUNT argument");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// The older one: a centre and a radius, and then options.
    Radius(Origin, Use),
    /// Options alone.
    Search(Use),
}

/// How the centre is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Coordinates,
    Member,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Reading,
    Storing,
}

impl Syntax {
    /// The index of the key that is searched.
    pub fn source(self) -> usize {
        if self == Self::Search(Use::Storing) { 2 } else { 1 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    NearestFirst,
    FarthestFirst,
}

bitflags::bitflags! {
    /// What a reply tells of each place, beside its name.
    #[derive(Clone, Copy, Default)]
    pub struct Details: u8 {
        const DISTANCE = 1;
        const SCORE = 1 << 1;
        const COORDINATES = 1 << 2;
    }
}

#[derive(Default)]
pub struct Query<'a> {
    origin: Option<Origin>,
    /// Unknown if it is a member of a key that does not exist.
    center: Option<Point>,
    shape: Option<(Shape, Unit)>,
    pub order: Option<Order>,
    pub count: Option<usize>,
    /// Whether the first `count` places found will do.
    pub takes_any: bool,
    pub details: Details,
    pub destination: Option<&'a [u8]>,
    pub stores_distances: bool,
}

impl<'a> Query<'a> {
    /// A member is looked up in `set` as soon as it is named, which is the order of Redis's errors.
    pub fn parse(args: &'a [&'a [u8]], syntax: Syntax, set: Option<&SortedSet>) -> Result<Self, Error> {
        let (mut query, mut options) = (Self::default(), Options::new(&args[syntax.source() + 1..]));
        match syntax {
            Syntax::Radius(Origin::Member, _) if set.is_none() => options.rest = &options.rest[3..],
            Syntax::Radius(origin, _) => {
                query.read_center(origin, &mut options, set)?;
                query.shape = Some(read_circle(&mut options)?);
            }
            Syntax::Search(Use::Storing) => query.destination = Some(args[1]),
            Syntax::Search(Use::Reading) => {}
        }
        while let Some(option) = options.keyword() {
            query.read_option(&option, &mut options, syntax, set)?;
        }
        query.check(args[0], syntax).map(|()| query)
    }

    /// `None` only if the key does not exist.
    pub fn area(&self) -> Option<(Area, Unit)> {
        self.center.zip(self.shape).map(|(center, (shape, unit))| (Area { center, shape }, unit))
    }

    fn read_option(
        &mut self,
        option: &[u8],
        options: &mut Options<'a>,
        syntax: Syntax,
        set: Option<&SortedSet>,
    ) -> Outcome {
        let shape = self.shape.map(|(shape, _)| shape);
        match (option, syntax) {
            (b"WITHDIST", _) => self.details |= Details::DISTANCE,
            (b"WITHHASH", _) => self.details |= Details::SCORE,
            (b"WITHCOORD", _) => self.details |= Details::COORDINATES,
            (b"ASC", _) => self.order = Some(Order::NearestFirst),
            (b"DESC", _) => self.order = Some(Order::FarthestFirst),
            (b"ANY", _) => self.takes_any = true,
            (b"COUNT", _) => {
                let count = usize::try_from(args::integer(options.value()?)?);
                self.count = Some(count.ok().filter(|&count| count > 0).ok_or(BAD_COUNT)?);
            }
            (b"STORE" | b"STOREDIST", Syntax::Radius(_, Use::Storing)) => {
                (self.destination, self.stores_distances) = (Some(options.value()?), option == b"STOREDIST");
            }
            (b"STOREDIST", Syntax::Search(Use::Storing)) => self.stores_distances = true,
            (b"FROMMEMBER", Syntax::Search(_)) => self.read_center(Origin::Member, options, set)?,
            (b"FROMLONLAT", Syntax::Search(_)) => self.read_center(Origin::Coordinates, options, set)?,
            (b"BYRADIUS", Syntax::Search(_)) if !matches!(shape, Some(Shape::Box { .. })) => {
                self.shape = Some(read_circle(options)?);
            }
            (b"BYBOX", Syntax::Search(_)) if !matches!(shape, Some(Shape::Circle { .. })) => {
                self.shape = Some(read_box(options)?);
            }
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    }

    fn read_center(&mut self, origin: Origin, options: &mut Options, set: Option<&SortedSet>) -> Outcome {
        if *self.origin.get_or_insert(origin) != origin {
            return Err(Error::SYNTAX);
        }
        self.center = match origin {
            Origin::Coordinates => Some(parse_point(options.value()?, options.value()?)?),
            Origin::Member => locate(set, Key::new(options.value()?)),
        };
        if self.center.is_none() && set.is_some() { Err(UNKNOWN_MEMBER) } else { Ok(()) }
    }

    fn check(&self, name: &[u8], syntax: Syntax) -> Outcome {
        let is_search = matches!(syntax, Syntax::Search(_));
        if self.destination.is_some() && !self.details.is_empty() {
            let culprit = if is_search { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            Err(format!("ERR {culprit} is not compatible with WITHDIST, WITHHASH and WITHCOORD options")
                .into())
        } else if is_search && self.origin.is_none() {
            Err(Error::quoting("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for ", name, ""))
        } else if is_search && self.shape.is_none() {
            Err(Error::quoting("ERR exactly one of BYRADIUS and BYBOX can be specified for ", name, ""))
        } else if self.takes_any && self.count.is_none() {
            Err(ANY_WITHOUT_COUNT)
        } else {
            Ok(())
        }
    }
}

fn read_circle(options: &mut Options) -> Result<(Shape, Unit), Error> {
    let (radius, unit) = (options.value()?, options.value()?);
    let radius = parse_float(radius).ok_or(BAD_RADIUS)?;
    let unit = if radius < 0.0 { Err(NEGATIVE_RADIUS) } else { Unit::parse(unit) }?;
    Ok((Shape::Circle { radius: radius * unit.meters }, unit))
}

fn read_box(options: &mut Options) -> Result<(Shape, Unit), Error> {
    let (width, height, unit) = (options.value()?, options.value()?, options.value()?);
    let (width, height) = (parse_float(width).ok_or(BAD_WIDTH)?, parse_float(height).ok_or(BAD_HEIGHT)?);
    let unit = if width.min(height) < 0.0 { Err(NEGATIVE_SIDE) } else { Unit::parse(unit) }?;
    Ok((Shape::Box { width: width * unit.meters, height: height * unit.meters }, unit))
}
