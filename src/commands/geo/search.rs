//! Finding the places in a circle or a box.

use std::ops::Bound;

use super::query::Origin::{Coordinates, Member};
use super::query::Use::{Reading, Storing};
use super::query::{Details, Order, Query, Syntax};
use super::{Unit, reply_with_point};
use crate::collections::{Element, Key};
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::sorted_set::{reader, store};
use crate::engine::command::{Begin, Find, FoundKeys, Handler, KeyFlag};
use crate::value::SortedSet;
use crate::value::geohash::{Area, Point};

/// A command whose options, which start after its `fixed` arguments, may name a key to store in.
const fn storing(name: &'static str, fixed: i8, handler: Handler<Services>) -> Command {
    const fn after(word: &'static str, from: i8) -> Keys {
        Keys::new(Begin::Keyword { word, from }, Find::Range { last: 0, step: 1, limit: 0 }, &[OW, Update])
    }
    reader(name, -(fixed as i32), handler)
        .flags(&[Write, DenyOom])
        .keys(after("STORE", fixed))
        .keys(after("STOREDIST", fixed))
        .key_finder(storing_keys)
}

/// An option may be repeated, and the key specifications would find only the first, unused, destination.
fn storing_keys(args: &[&[u8]]) -> Option<FoundKeys> {
    let (mut found, mut indexes) = (vec![(1, KeyFlag::set(&[RO, Access]))], 5..args.len());
    let names_key = |&index: &usize| matches!(&*Keyword::new(args[index]), b"STORE" | b"STOREDIST");
    while let Some(index) = indexes.find(names_key).and_then(|_| indexes.next()) {
        found.push((index, KeyFlag::set(&[OW, Update])));
    }
    Some(found)
}

pub const FAMILY: Family = Family {
    group: Group::Geo,
    commands: &[
        reader("geosearch", -7, |call| search(call, Syntax::Search(Reading))).docs(
            "6.2.0",
            "key <FROMMEMBER member|FROMLONLAT longitude:float latitude:float> \
             <BYRADIUS radius:float <M|KM|FT|MI>|BYBOX width:float height:float <M|KM|FT|MI>> \
             [ASC|DESC] [COUNT count:int [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
            "Finds the places within a circle or a box.",
        ),
        Command::new("geosearchstore", -8, |call| search(call, Syntax::Search(Storing)))
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[OW, Update]))
            .keys(Keys::at(2, &[RO, Access]))
            .docs(
                "6.2.0",
                "destination:key source:key <FROMMEMBER member|FROMLONLAT longitude:float latitude:float> \
                 <BYRADIUS radius:float <M|KM|FT|MI>|BYBOX width:float height:float <M|KM|FT|MI>> \
                 [ASC|DESC] [COUNT count:int [ANY]] [STOREDIST]",
                "Stores the places that GEOSEARCH would find, or their distances.",
            ),
        storing("georadius", 6, |call| search(call, Syntax::Radius(Coordinates, Storing))).docs(
            "3.2.0",
            "key longitude:float latitude:float radius:float <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count:int [ANY]] [ASC|DESC] [STORE key|STOREDIST key]",
            "An older way to find or store the places around a point.",
        ),
        reader("georadius_ro", -6, |call| search(call, Syntax::Radius(Coordinates, Reading))).docs(
            "3.2.10",
            "key longitude:float latitude:float radius:float <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count:int [ANY]] [ASC|DESC]",
            "As GEORADIUS, but it cannot store.",
        ),
        storing("georadiusbymember", 5, |call| search(call, Syntax::Radius(Member, Storing))).docs(
            "3.2.0",
            "key member radius:float <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count:int [ANY]] [ASC|DESC] [STORE key|STOREDIST key]",
            "An older way to find or store the places around a member.",
        ),
        reader("georadiusbymember_ro", -5, |call| search(call, Syntax::Radius(Member, Reading))).docs(
            "3.2.10",
            "key member radius:float <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count:int [ANY]] [ASC|DESC]",
            "As GEORADIUSBYMEMBER, but it cannot store.",
        ),
    ],
};

const GEOSEARCHSTORE: Event = Event::new(Class::SortedSet, "geosearchstore");
const GEORADIUSSTORE: Event = Event::new(Class::SortedSet, "georadiusstore");

struct Place<'a> {
    name: Element<'a>,
    score: f64,
    meters: f64,
    /// How many members were looked at before it, which settles ties.
    arrival: usize,
}

fn search(call: &mut Call, syntax: Syntax) -> Outcome {
    let set = call.db.read::<SortedSet>(call.key(syntax.source()))?;
    let query = Query::parse(call.args, syntax, set)?;
    let (places, unit) = match set.zip(query.area()) {
        Some((set, (area, unit))) => (select(places_in(set, &area), &query), unit),
        None => (Vec::new(), Unit::METER),
    };
    let Some(destination) = query.destination else {
        call.reply.array(places.len());
        places.iter().for_each(|place| reply_with_place(call.reply, place, query.details, unit));
        return Ok(());
    };
    let score = |place: &Place| if query.stores_distances { unit.measure(place.meters) } else { place.score };
    let mut members: Vec<_> = places.iter().map(|place| (place.name, score(place))).collect();
    SortedSet::sort(&mut members);
    let result = SortedSet::from_sorted(destination, &members, &call.core.tuning);
    let event = if matches!(syntax, Syntax::Search(_)) { GEOSEARCHSTORE } else { GEORADIUSSTORE };
    store(call, Key::new(destination), result, event);
    Ok(())
}

fn places_in<'a>(set: &'a SortedSet, area: &Area) -> impl Iterator<Item = Place<'a>> {
    let candidates = area.score_ranges().flat_map(|scores| {
        set.range(set.ranks_by_score((Bound::Included(scores.start), Bound::Excluded(scores.end))))
    });
    candidates.enumerate().filter_map(|(arrival, member)| {
        let score = member.score.number();
        Some(Place { name: member.name, score, meters: area.meters_to(Point::from_score(score))?, arrival })
    })
}

/// Applies `COUNT`, `ANY` and the order. A count without `ANY` asks for the nearest.
fn select<'a>(places: impl Iterator<Item = Place<'a>>, query: &Query) -> Vec<Place<'a>> {
    let count = query.count.unwrap_or(usize::MAX);
    let mut places: Vec<_> = places.take(if query.takes_any { count } else { usize::MAX }).collect();
    if query.order.is_none() && (query.takes_any || query.count.is_none()) {
        return places;
    }
    // The bits of floats that are not negative sort as the floats do.
    let flip = if query.order == Some(Order::FarthestFirst) { u64::MAX } else { 0 };
    let key = |place: &Place| (place.meters.to_bits() ^ flip, place.arrival);
    if count < places.len() {
        places.select_nth_unstable_by_key(count, key);
        places.truncate(count);
    }
    places.sort_unstable_by_key(key);
    places
}

fn reply_with_place(reply: &mut Reply, place: &Place, details: Details, unit: Unit) {
    if !details.is_empty() {
        reply.array(1 + details.bits().count_ones() as usize);
    }
    reply.element(place.name);
    if details.contains(Details::DISTANCE) {
        unit.reply(reply, place.meters);
    }
    if details.contains(Details::SCORE) {
        reply.integer(place.score as i64);
    }
    if details.contains(Details::COORDINATES) {
        reply_with_point(reply, Some(Point::from_score(place.score)));
    }
}
