//! Removing the oldest entries.

use std::ops::{Bound, ControlFlow};

use super::{Id, Log, Record, References};

#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub threshold: Threshold,
    pub precision: Precision,
    pub references: References,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    MaxLen(usize),
    MinId(Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Exact,
    /// Stops at a node that would take it past `limit` entries. Unless it has to look at each entry's
    /// references anyway, it removes only whole nodes.
    Approximate {
        limit: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trimmed {
    pub count: usize,
    /// An exact trim to this id would have removed the same entries.
    pub reached: Id,
}

impl Threshold {
    /// Whether the record with this id is to stay, in a stream that has come down to `len`.
    fn spares(self, id: Id, len: usize) -> bool {
        match self {
            Self::MaxLen(max_len) => len <= max_len,
            Self::MinId(min_id) => id >= min_id,
        }
    }
}

impl Log {
    /// `release` says whether an entry may go. It is not asked if references are simply kept.
    pub(super) fn trim(&mut self, trim: Trim, mut release: impl FnMut(Id) -> bool) -> Trimmed {
        let (old_len, mut start) = (self.len, Bound::Unbounded);
        let reached = loop {
            let Some((&base, _)) = self.nodes.range((start, Bound::Unbounded)).next() else { break Id::MAX };
            match self.trim_node(base, trim, old_len - self.len, &mut release) {
                ControlFlow::Break(reached) => break reached,
                ControlFlow::Continue(()) => start = Bound::Excluded(base),
            }
        };
        if self.len < old_len {
            self.find_first_id();
        }
        Trimmed { count: old_len - self.len, reached }
    }

    /// Breaks with the id that the trim has reached, if it is over.
    fn trim_node(
        &mut self,
        base: Id,
        Trim { threshold, precision, references }: Trim,
        removed: usize,
        release: &mut impl FnMut(Id) -> bool,
    ) -> ControlFlow<Id> {
        let node = self.nodes.get_mut(&base).expect("the node has just been found");
        let [live, _] = node.counts();
        let is_over_limit = matches!(precision, Precision::Approximate { limit } if removed + live > limit);
        if is_over_limit || threshold.spares(base, self.len) {
            return ControlFlow::Break(base);
        }
        let is_all_due = match threshold {
            Threshold::MaxLen(max_len) => self.len - live >= max_len,
            Threshold::MinId(min_id) => node.records(base).next_back().is_some_and(|last| last.id < min_id),
        };
        let mut reached = base;
        let gone = match references {
            References::Keep if is_all_due => live,
            References::Keep if precision != Precision::Exact => 0,
            _ => {
                let mut len = self.len;
                node.kill(base, |record: &Record| {
                    if threshold.spares(record.id, len) {
                        return ControlFlow::Break(());
                    }
                    let goes = record.is_live() && release(record.id);
                    len -= usize::from(goes);
                    reached = record.id.next().unwrap_or(Id::MAX);
                    ControlFlow::Continue(goes)
                })
            }
        };
        self.len -= gone;
        if is_all_due && gone == live {
            self.nodes.remove(&base);
        }
        if is_all_due { ControlFlow::Continue(()) } else { ControlFlow::Break(reached) }
    }
}
