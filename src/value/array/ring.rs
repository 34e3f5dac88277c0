//! An array as a ring: the newest element lies just before the cursor, and the oldest at it.
//!
//! ```text
//! | e | f | g | b | c | d |
//!             ^ cursor
//! ```

use std::ops::Range;

use super::{Array, Sliced};
use crate::value::Tuning;

impl Array {
    /// The last `count` positions that the cursor has passed, in two runs with the older first.
    /// There must be no fewer elements than that.
    pub fn latest(&self, count: u64) -> [Range<u64>; 2] {
        let cursor = if self.cursor() == 0 { self.end() } else { self.cursor() };
        self.before(cursor, count)
    }

    /// Writes `texts` round a ring of `size` positions, and leaves the cursor after the last.
    pub fn push_round(&mut self, size: u64, texts: &[&[u8]], tuning: &Tuning) {
        let has_wrapped = (1..self.end()).contains(&self.cursor());
        if size < self.end() || size > self.end() && has_wrapped {
            self.unwind(size, tuning);
        }
        for text in texts {
            let index = self.cursor() % size;
            self.set(index, text, tuning);
            self.seek(index + 1);
        }
    }

    fn before(&self, cursor: u64, count: u64) -> [Range<u64>; 2] {
        [self.end() - count.saturating_sub(cursor)..self.end(), cursor.saturating_sub(count)..cursor]
    }

    /// Prepares a ring for another size. It keeps the newest elements that fit, back to the first
    /// vacancy, and puts the oldest of them at index 0.
    fn unwind(&mut self, size: u64, tuning: &Tuning) {
        let cursor = self.cursor().checked_sub(1).map_or(self.end(), |newest| newest % self.end() + 1);
        let mut kept = Vec::new();
        for run in self.before(cursor, size.min(self.end())).into_iter().rev() {
            let unbroken = run.clone().rev().zip(self.range(run.clone()).rev());
            let count = kept.len();
            kept.extend(
                unbroken.map_while(|(wanted, (index, cell))| (index == wanted).then(|| cell.clone())),
            );
            if ((kept.len() - count) as u64) < run.end - run.start {
                break;
            }
        }
        *self.sliced_mut() = Sliced::of(kept.into_iter().rev(), tuning.array);
    }
}
