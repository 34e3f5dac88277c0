//! The elements being sorted. They are copies, because looking up a weight may expire a key.

use std::cmp::Ordering;
use std::ops::Range;

use super::pattern::Pattern;
use crate::collections::{Digits, Element, End};
use crate::engine::Error;
use crate::keyspace::Keyspace;
use crate::resp::parse_float;

const NOT_NUMERIC: Error = Error::new("ERR One or more scores can't be converted into double");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Numbers,
    /// Byte by byte.
    Text,
}

#[derive(Default)]
pub struct Rows {
    /// All their texts, end to end.
    bytes: Vec<u8>,
    elements: Vec<Range<usize>>,
}

impl Rows {
    pub fn push(&mut self, element: Element) {
        let range = keep(&mut self.bytes, element);
        self.elements.push(range);
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.elements.iter().map(|range| &self.bytes[range.clone()])
    }

    /// Sorts by what `by` gives for each element, and keeps those that end up at `window` from one end.
    pub fn sort(
        &mut self,
        by: Pattern,
        comparison: Comparison,
        from: End,
        window: Range<usize>,
        db: &mut Keyspace,
    ) -> Result<(), Error> {
        let (mut key, mut texts) = (Vec::new(), Vec::new());
        let direct = |ordering: Ordering| if from == End::Back { ordering.reverse() } else { ordering };
        self.elements = match comparison {
            Comparison::Numbers => {
                let weights =
                    self.iter().map(|element| by.resolve(element, db, &mut key).map_or(Some(0.0), number));
                let weights: Vec<_> = weights.collect::<Option<_>>().ok_or(NOT_NUMERIC)?;
                self.select(weights, window, |(left, left_range), (right, right_range)| {
                    let by_name = || self.bytes[left_range.clone()].cmp(&self.bytes[right_range.clone()]);
                    direct(left.total_cmp(right).then_with(by_name))
                })
            }
            Comparison::Text => {
                let weights =
                    self.iter().map(|element| Some(keep(&mut texts, by.resolve(element, db, &mut key)?)));
                let weights: Vec<_> = weights.collect();
                let weights = weights.into_iter().map(|range| range.map(|range| &texts[range])).zip(0usize..);
                // Ties stay in the order in which they came, whichever the direction.
                self.select(weights, window, |(left, _), (right, _)| {
                    direct(left.0.cmp(&right.0)).then(left.1.cmp(&right.1))
                })
            }
        };
        Ok(())
    }

    /// The elements that a sort would leave at `window`. Only they are put in order.
    fn select<W>(
        &self,
        weights: impl IntoIterator<Item = W>,
        window: Range<usize>,
        compare: impl Fn(&(W, Range<usize>), &(W, Range<usize>)) -> Ordering,
    ) -> Vec<Range<usize>> {
        let mut rows: Vec<_> = weights.into_iter().zip(self.elements.iter().cloned()).collect();
        if window.end < rows.len() {
            rows.select_nth_unstable_by(window.end, &compare);
        }
        if (1..window.end).contains(&window.start) {
            rows[..window.end].select_nth_unstable_by(window.start, &compare);
        }
        rows[window.clone()].sort_unstable_by(&compare);
        rows.drain(window).map(|(_, range)| range).collect()
    }
}

fn keep(bytes: &mut Vec<u8>, element: Element) -> Range<usize> {
    let start = bytes.len();
    bytes.extend_from_slice(element.text(&mut Digits::new()));
    start..bytes.len()
}

/// Never -0, which would sort apart from 0.
fn number(element: Element) -> Option<f64> {
    parse_float(element.text(&mut Digits::new())).map(|number| number + 0.0)
}
