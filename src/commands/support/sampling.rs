//! Random picks with a count, from any kind of collection.

use std::collections::HashSet;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::collections::Element;
use crate::commands::prelude::*;
use crate::engine::Core;

const OUT_OF_RANGE: Error = Error::new("ERR value is out of range");
const REPLY_TOO_LONG: Error =
    Error::new("ERR value is out of range, the reply would exceed maximum allowed size (proto-max-bulk-len)");

/// A borrowed collection that is not empty.
pub trait Population<'a>: Copy {
    /// A member and whatever goes with it.
    type Item: Copy;

    fn size(self) -> usize;

    fn all(self) -> impl Iterator<Item = Self::Item>;

    /// Each item is as likely as the next.
    fn any(self, rng: &mut impl Rng) -> Self::Item;

    /// Whether `any` gets to an item without walking past the others.
    fn has_random_access(self) -> bool;

    fn member(item: Self::Item) -> Element<'a>;
}

/// How many picks a client has asked for.
#[derive(Clone, Copy)]
pub enum Picks {
    /// At most this many, all different.
    Distinct(usize),
    /// Exactly this many, each drawn afresh: a negative count.
    Repeating(usize),
}

impl Picks {
    pub fn parse(arg: &[u8]) -> Result<Self, Error> {
        let count = args::integer_in(arg, -i64::MAX..=i64::MAX)?;
        let magnitude = count.unsigned_abs() as usize;
        Ok(if count < 0 { Self::Repeating(magnitude) } else { Self::Distinct(magnitude) })
    }

    /// Reads a count that `rest` may follow with `word`, such as `WITHVALUES`, and says whether it does.
    pub fn parse_with(arg: &[u8], rest: &[&[u8]], word: &str) -> Result<(Self, bool), Error> {
        let picks @ (Self::Distinct(count) | Self::Repeating(count)) = Self::parse(arg)?;
        match rest {
            [] => Ok((picks, false)),
            [option] if option.eq_ignore_ascii_case(word.as_bytes()) => {
                if count > i64::MAX as usize / 2 {
                    Err(OUT_OF_RANGE)
                } else {
                    Ok((picks, true))
                }
            }
            _ => Err(Error::SYNTAX),
        }
    }

    /// Replies with the picks: `header`, such as [`Reply::array`], is given their number, and `write` each one.
    pub fn reply<'a, P: Population<'a>>(
        self,
        population: P,
        core: &mut Core,
        reply: &mut Reply,
        header: fn(&mut Reply, usize),
        write: impl Fn(&mut Reply, P::Item),
    ) -> Outcome {
        match self {
            Self::Distinct(count) => {
                header(reply, count.min(population.size()));
                distinct(population, count, &mut core.rng, |item| write(reply, item));
                Ok(())
            }
            Self::Repeating(count) => {
                header(reply, count);
                reply_with_repeats(population, count, core, reply, write)
            }
        }
    }
}

/// Visits `count` different items, or all if there are no more than that.
pub fn distinct<'a, P: Population<'a>>(
    population: P,
    count: usize,
    rng: &mut impl Rng,
    mut visit: impl FnMut(P::Item),
) {
    if count == 1 {
        return visit(population.any(rng));
    }
    if is_worth_a_walk(population, count) {
        // Taking each item with the odds of wanted to unseen gives every subset the same chance.
        let mut wanted = count;
        for (item, unseen) in population.all().zip((1..=population.size()).rev()) {
            if wanted == 0 {
                break;
            }
            if wanted >= unseen || rng.random_range(0..unseen) < wanted {
                wanted -= 1;
                visit(item);
            }
        }
        return;
    }
    let mut seen = HashSet::with_capacity(count);
    while seen.len() < count {
        let item = population.any(rng);
        if seen.insert(P::member(item)) {
            visit(item);
        }
    }
}

/// Only the count bounds such a reply, so it is held to the size of the longest string.
fn reply_with_repeats<'a, P: Population<'a>>(
    population: P,
    count: usize,
    core: &mut Core,
    reply: &mut Reply,
    write: impl Fn(&mut Reply, P::Item),
) -> Outcome {
    let (start, bytes_max) = (reply.copied_len(), core.config.string_bytes_max());
    let items: Vec<_> =
        if is_worth_a_walk(population, count) { population.all().collect() } else { Vec::new() };
    if count > population.size() {
        // One of each tells what size to expect, before the time and memory are spent.
        let mark = reply.mark();
        items.iter().for_each(|&item| write(reply, item));
        let expected = (reply.copied_len() - start) as u128 * count as u128 / items.len() as u128;
        reply.rewind(mark);
        if expected > bytes_max as u128 {
            return Err(REPLY_TOO_LONG);
        }
    }
    for _ in 0..count {
        write(reply, items.choose(&mut core.rng).copied().unwrap_or_else(|| population.any(&mut core.rng)));
        if reply.copied_len() - start > bytes_max {
            return Err(REPLY_TOO_LONG);
        }
    }
    Ok(())
}

/// Whether one pass over all the items costs less than `count` draws.
fn is_worth_a_walk<'a>(population: impl Population<'a>, count: usize) -> bool {
    count > population.size() / 4 || count > 2 && !population.has_random_access()
}
