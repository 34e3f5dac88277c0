//! Changing a listpack. Each edit resizes its buffer once.

use std::ops::Range;

use super::entry::Encoded;
use super::{End, HEADER, Listpack, MANY, Position, encoded_size};
use crate::collections::{Buffer, Element};

impl<B: Buffer> Listpack<B> {
    /// Inserts `elements` before `position`.
    #[inline]
    pub fn insert<'e, I>(&mut self, position: Position, elements: I)
    where
        I: IntoIterator<Item = Element<'e>, IntoIter: Clone>,
    {
        self.splice(position..position, elements);
    }

    #[inline]
    pub fn append<'e, I>(&mut self, elements: I)
    where
        I: IntoIterator<Item = Element<'e>, IntoIter: Clone>,
    {
        self.insert(self.end(), elements);
    }

    /// Appends a run of another listpack's elements by copying their bytes.
    pub fn append_from(&mut self, source: Listpack<&[u8]>, positions: Range<Position>) {
        let end = self.end().0;
        let entries = &source.0[positions.start.0..positions.end.0];
        self.0.splice(end..end, entries.len()).copy_from_slice(entries);
        self.update_header(source.range(positions).count(), 0);
    }

    #[inline]
    pub fn replace(&mut self, position: Position, element: Element<'_>) {
        self.splice(position..self.after(position, 1), [element]);
    }

    /// Moves a run of elements to before `target`, which is not inside it, and says where it now starts.
    #[inline]
    pub fn relocate(&mut self, run: Range<Position>, target: Position) -> Position {
        let size = run.end.0 - run.start.0;
        if target <= run.start {
            self.0.as_mut()[target.0..run.end.0].rotate_right(size);
            target
        } else {
            self.0.as_mut()[run.start.0..target.0].rotate_left(size);
            Position(target.0 - size)
        }
    }

    /// Removes `count` elements from `position` on. There must be that many.
    #[inline]
    pub fn remove(&mut self, position: Position, count: usize) {
        self.0.splice(position.0..self.after(position, count).0, 0);
        self.update_header(0, count);
    }

    /// Removes the elements between two positions, and says how many they were.
    #[inline]
    pub fn remove_range(&mut self, positions: Range<Position>) -> usize {
        self.splice(positions, [])
    }

    /// Puts `elements` in place of those between two positions, and says how many those were.
    /// If both take the same room, no other byte moves.
    #[inline]
    pub fn splice<'e, I>(&mut self, positions: Range<Position>, elements: I) -> usize
    where
        I: IntoIterator<Item = Element<'e>, IntoIter: Clone>,
    {
        let elements = elements.into_iter();
        let range = positions.start.0..positions.end.0;
        let removed = self.view().range(positions).count();
        let size = elements.clone().map(encoded_size).sum();
        let mut room =
            if size == range.len() { &mut self.0.as_mut()[range] } else { self.0.splice(range, size) };
        let mut added = 0;
        for element in elements {
            room = Encoded::new(element).write(room);
            added += 1;
        }
        self.update_header(added, removed);
        removed
    }

    /// Keeps the groups of `N` elements that `keep` accepts, and says how many groups went.
    pub fn retain<const N: usize>(&mut self, keep: impl FnMut([Element<'_>; N]) -> bool) -> usize {
        self.retain_between(self.start()..self.end(), keep)
    }

    /// Removes up to `limit` elements equal to `needle`, those nearest to `from` first, and says how many.
    pub fn remove_matches(&mut self, needle: &[u8], from: End, limit: usize) -> usize {
        let needle = Element::compact(needle);
        let matches = self.view().iter().with_positions().filter(|(_, element)| *element == needle);
        let matches = matches.map(|(position, _)| position);
        let widen = |(first, last): (Position, Position), at| (first.min(at), last.max(at));
        let nothing = (self.end(), self.start());
        let (first, last) = match from {
            End::Front => matches.take(limit).fold(nothing, widen),
            End::Back => matches.rev().take(limit).fold(nothing, widen),
        };
        if first == self.end() {
            return 0;
        }
        self.retain_between(first..self.after(last, 1), |[element]| element != needle)
    }

    fn retain_between<const N: usize>(
        &mut self,
        positions: Range<Position>,
        mut keep: impl FnMut([Element<'_>; N]) -> bool,
    ) -> usize {
        let (mut read, mut written, mut removed) = (positions.start, positions.start.0, 0);
        while let Some((start, group)) = self.view().range(read..positions.end).groups().next() {
            read = self.after(start, N);
            if keep(group) {
                self.0.as_mut().copy_within(start.0..read.0, written);
                written += read.0 - start.0;
            } else {
                removed += 1;
            }
        }
        self.0.splice(written..read.0, 0);
        self.update_header(0, removed * N);
        removed
    }

    #[inline]
    fn update_header(&mut self, added: usize, removed: usize) {
        let count = match self.stored_count() {
            MANY if removed > added => self.len(),
            count => usize::from(count) + added - removed,
        };
        let bytes = self.0.as_mut();
        let size = u32::try_from(bytes.len()).expect("callers keep a listpack within BYTES_MAX");
        bytes[..4].copy_from_slice(&size.to_le_bytes());
        bytes[4..HEADER].copy_from_slice(&u16::try_from(count).unwrap_or(MANY).to_le_bytes());
    }
}
