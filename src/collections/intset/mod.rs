//! A set of integers as one sorted array.
//!
//! All members take the width that the widest needs: two, four or eight bytes. A wider one
//! upgrades the whole array, and nothing narrows it again. The layout is the one in RDB files, so
//! saving is a copy.
//!
//! ```text
//! | width: u32 | count: u32 | member | member | ...      little-endian, ascending
//! ```

mod search;
#[cfg(test)]
mod tests;

use super::Buffer;

/// The bytes of an intset with no members.
pub const EMPTY: [u8; HEADER] = [2, 0, 0, 0, 0, 0, 0, 0];

const HEADER: usize = 8;

/// An intset kept in `B`.
#[derive(Clone, Copy, Debug)]
pub struct Intset<B = Vec<u8>>(B);

impl Default for Intset {
    fn default() -> Self {
        Self(EMPTY.to_vec())
    }
}

impl<B: AsRef<[u8]>> Intset<B> {
    /// Takes up bytes that are [`EMPTY`] or that an `Intset` left. Any others need [`Intset::validate`].
    #[inline]
    pub fn new(bytes: B) -> Self {
        Self(bytes)
    }

    /// Checks untrusted bytes.
    pub fn validate(bytes: B) -> Option<Self> {
        let (header, members) = bytes.as_ref().split_first_chunk()?;
        let header = u64::from_le_bytes(*header);
        let (width, count) = (header & 0xffff_ffff, header >> 32);
        let is_whole = matches!(width, 2 | 4 | 8) && width * count == members.len() as u64;
        let set = Self(bytes);
        (is_whole && set.view().iter().is_sorted_by(|left, right| left < right)).then_some(set)
    }

    #[inline]
    pub fn into_inner(self) -> B {
        self.0
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_ref()
    }

    #[inline]
    pub fn view(&self) -> Intset<&[u8]> {
        Intset(self.as_bytes())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.members().len() >> self.width().trailing_zeros()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.members().is_empty()
    }

    /// The member at `index` in ascending order, which must exist.
    #[inline]
    pub fn get(&self, index: usize) -> i64 {
        read_at(self.members(), self.width(), index)
    }

    #[inline]
    pub fn contains(&self, number: i64) -> bool {
        self.search(number).is_ok()
    }

    /// Panics unless the bytes are an intset.
    pub fn verify(&self) {
        assert!(Intset::validate(self.as_bytes()).is_some(), "an intset is well formed");
    }

    /// The index of `number`, or else the index that it would take.
    #[inline]
    fn search(&self, number: i64) -> Result<usize, usize> {
        let members = self.members();
        match self.width() {
            width if width < width_of(number) => Err(if number < 0 { 0 } else { self.len() }),
            2 => search::search::<2>(members.as_chunks().0, number),
            4 => search::search::<4>(members.as_chunks().0, number),
            _ => search::search::<8>(members.as_chunks().0, number),
        }
    }

    #[inline]
    fn width(&self) -> usize {
        self.as_bytes()[0].into()
    }

    #[inline]
    fn members(&self) -> &[u8] {
        &self.as_bytes()[HEADER..]
    }
}

impl<'a> Intset<&'a [u8]> {
    /// The members in ascending order.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = i64> + ExactSizeIterator + Clone + use<'a> {
        (0..self.len()).map(move |index| self.get(index))
    }
}

impl<B: Buffer> Intset<B> {
    /// Adds `number`, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, number: i64) -> bool {
        let Err(index) = self.search(number) else { return false };
        if width_of(number) > self.width() {
            self.upgrade(width_of(number));
        }
        let width = self.width();
        let at = HEADER + index * width;
        self.0.splice(at..at, width).copy_from_slice(&number.to_le_bytes()[..width]);
        self.update_count();
        true
    }

    /// Removes `number`, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, number: i64) -> bool {
        let Ok(index) = self.search(number) else { return false };
        let at = HEADER + index * self.width();
        self.0.splice(at..at + self.width(), 0);
        self.update_count();
        true
    }

    #[cold]
    fn upgrade(&mut self, width: usize) {
        let (len, old_width, end) = (self.len(), self.width(), self.as_bytes().len());
        self.0.splice(end..end, len * (width - old_width));
        let (header, members) = self.0.as_mut().split_at_mut(HEADER);
        header[0] = width as u8;
        // From the last member down, so that none is overwritten before it is read.
        for index in (0..len).rev() {
            let number = read_at(members, old_width, index);
            members[index * width..][..width].copy_from_slice(&number.to_le_bytes()[..width]);
        }
    }

    #[inline]
    fn update_count(&mut self) {
        let count = u32::try_from(self.len()).expect("callers keep an intset below 2^32 members");
        self.0.as_mut()[4..HEADER].copy_from_slice(&count.to_le_bytes());
    }
}

#[inline]
fn width_of(number: i64) -> usize {
    match number {
        -0x8000..0x8000 => 2,
        -0x8000_0000..0x8000_0000 => 4,
        _ => 8,
    }
}

#[inline]
fn read_at(members: &[u8], width: usize, index: usize) -> i64 {
    match width {
        2 => search::read::<2>(members.as_chunks().0[index]),
        4 => search::read::<4>(members.as_chunks().0[index]),
        _ => search::read::<8>(members.as_chunks().0[index]),
    }
}
