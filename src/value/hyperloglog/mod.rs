//! HyperLogLog: an estimate of how many different elements there have been, in at most 12 KB.
//!
//! An element's hash picks one of 16,384 registers, and the register keeps the highest *rank* that it
//! has seen: one more than the number of zeros that the rest of a hash ends in. A rank of `r` comes
//! once in 2^r elements, so the registers together tell the count, to about 0.8%.
//!
//! Clients can read and set the value as a string, so its bytes are exactly Redis's:
//!
//! ```text
//! | "HYLL" | encoding: 1 | unused: 3 | last count: 8 | registers ... |
//! ```
//!
//! The top bit of the last count says that it is stale. The registers start out [`sparse`], and turn
//! [`dense`] once that grows too long.

mod dense;
mod estimate;
mod self_test;
mod sparse;
#[cfg(test)]
mod tests;

use std::ops::Range;

use ref_cast::RefCast;
pub use self_test::self_test;
pub use sparse::Run;

use super::Str;
use crate::collections::Vectors;
use estimate::{Histogram, Observation};

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

const MAGIC: &[u8] = b"HYLL";
const ENCODING_AT: usize = 4;
const COUNT_AT: Range<usize> = 8..16;
const HEADER: usize = 16;
const STALE: u8 = 0x80;

const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\0\x7f\xff";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Dense = 0,
    Sparse = 1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The string has no such header.
    NotHyperLogLog,
    /// Its sparse registers are too few or too many.
    Corrupt,
}

/// A string whose header has been checked.
#[derive(RefCast)]
#[repr(transparent)]
pub struct HyperLogLog(Str);

/// Registers in a byte each, for working on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Registers([u8; REGISTERS]);

impl Registers {
    pub const ZERO: Self = Self([0; REGISTERS]);

    pub fn ranks(&self) -> &[u8] {
        &self.0
    }

    pub fn count(&self, vectors: Vectors) -> u64 {
        Histogram::of(self, vectors).estimate()
    }

    /// Those above zero. They are few in a sparse one, so the rest are passed a stretch at a time.
    fn raised(&self) -> impl Iterator<Item = Observation> {
        const STRETCH: usize = 32;
        let stretches = self.0.as_chunks::<STRETCH>().0.iter().zip((0..).step_by(STRETCH));
        stretches
            .filter(|&(ranks, _)| *ranks != [0; STRETCH])
            .flat_map(|(ranks, start)| (start..).zip(ranks).map(|(index, &rank)| Observation { index, rank }))
            .filter(|observation| observation.rank > 0)
    }
}

impl HyperLogLog {
    /// Makes `string` an empty one.
    pub fn create(string: &mut Str) -> &mut Self {
        string.splice(0..string.len(), EMPTY);
        let created = Self::ref_cast_mut(string);
        created.mark_stale();
        created
    }

    #[inline]
    pub fn open(string: &Str) -> Result<&Self, Fault> {
        let is_valid = string.split_at_checked(HEADER).is_some_and(|(header, registers)| {
            let is_dense = header[ENCODING_AT] == Encoding::Dense as u8 && registers.len() == dense::BYTES;
            header.starts_with(MAGIC) && (is_dense || header[ENCODING_AT] == Encoding::Sparse as u8)
        });
        if is_valid { Ok(Self::ref_cast(string)) } else { Err(Fault::NotHyperLogLog) }
    }

    #[inline]
    pub fn open_mut(string: &mut Str) -> Result<&mut Self, Fault> {
        Self::open(string)?;
        Ok(Self::ref_cast_mut(string))
    }

    #[inline]
    pub fn encoding(&self) -> Encoding {
        if self.0[ENCODING_AT] == Encoding::Dense as u8 { Encoding::Dense } else { Encoding::Sparse }
    }

    /// The runs of a sparse one, whether or not they add up.
    pub fn runs(&self) -> Option<impl Iterator<Item = Run>> {
        (self.encoding() == Encoding::Sparse).then(|| sparse::runs(self.body()))
    }

    /// Returns how many times a register rose. A fault leaves everything as it was.
    #[inline]
    pub fn add(&mut self, elements: &[&[u8]], sparse_bytes_max: usize) -> Result<usize, Fault> {
        // Damage may come to light only after some of the elements are in.
        let backup = (elements.len() > 1 && self.encoding() == Encoding::Sparse).then(|| self.0.to_vec());
        let raised = elements.iter().try_fold(0, |raised, element| {
            Ok(raised + usize::from(self.raise(Observation::of(element), sparse_bytes_max)?))
        });
        match (raised, backup) {
            (Ok(1..), _) => self.mark_stale(),
            (Err(_), Some(backup)) => self.0.set_edited(backup),
            _ => {}
        }
        raised
    }

    /// The last count, if nothing has changed since.
    #[inline]
    pub fn known_count(&self) -> Option<u64> {
        let bytes: [u8; 8] = *self.0[COUNT_AT].as_array()?;
        (bytes[7] & STALE == 0).then(|| u64::from_le_bytes(bytes))
    }

    /// Counts afresh, and keeps the result.
    pub fn recount(&mut self, vectors: Vectors) -> Result<u64, Fault> {
        let count = match self.encoding() {
            Encoding::Dense => self.registers(vectors)?.count(vectors),
            Encoding::Sparse => sparse::histogram(self.body())?.estimate(),
        };
        self.bytes_mut()[COUNT_AT].copy_from_slice(&count.to_le_bytes());
        Ok(count)
    }

    #[inline]
    pub fn registers(&self, vectors: Vectors) -> Result<Registers, Fault> {
        let mut registers = Registers::ZERO;
        self.merge_into(&mut registers, vectors)?;
        Ok(registers)
    }

    /// Raises each of `union` to this one's.
    pub fn merge_into(&self, union: &mut Registers, vectors: Vectors) -> Result<(), Fault> {
        match self.encoding() {
            Encoding::Dense => dense::merge_into(self.body(), union, vectors),
            Encoding::Sparse => sparse::merge_into(self.body(), union)?,
        }
        Ok(())
    }

    /// Takes on `union`, into which this one has been merged. It is sparse afterwards only if
    /// `encoding` is, and it fits.
    pub fn set_to_union(
        &mut self,
        union: &Registers,
        encoding: Encoding,
        sparse_bytes_max: usize,
        vectors: Vectors,
    ) {
        if encoding == Encoding::Dense {
            self.set_dense(union, vectors);
        } else {
            for observation in union.raised() {
                self.raise(observation, sparse_bytes_max).expect("merging has checked the runs");
            }
        }
        self.mark_stale();
    }

    /// Returns whether it was sparse.
    pub fn make_dense(&mut self, vectors: Vectors) -> Result<bool, Fault> {
        let was_sparse = self.encoding() == Encoding::Sparse;
        if was_sparse {
            self.set_dense(&self.registers(vectors)?, vectors);
        }
        Ok(was_sparse)
    }

    fn set_dense(&mut self, registers: &Registers, vectors: Vectors) {
        if self.encoding() == Encoding::Sparse {
            self.0.splice(HEADER..self.0.len(), &[0; dense::BYTES]);
            self.bytes_mut()[ENCODING_AT] = Encoding::Dense as u8;
        }
        dense::pack(registers, &mut self.bytes_mut()[HEADER..], vectors);
    }

    /// Returns whether the register was lower.
    #[inline]
    fn raise(&mut self, observation: Observation, sparse_bytes_max: usize) -> Result<bool, Fault> {
        if self.encoding() == Encoding::Sparse {
            match sparse::raise(&mut self.0, observation, sparse_bytes_max)? {
                Some(was_lower) => return Ok(was_lower),
                None => _ = self.make_dense(Vectors::Widest)?,
            }
        }
        Ok(dense::raise(&mut self.bytes_mut()[HEADER..], observation))
    }

    #[inline]
    fn mark_stale(&mut self) {
        self.bytes_mut()[COUNT_AT.end - 1] |= STALE;
    }

    #[inline]
    fn body(&self) -> &[u8] {
        &self.0[HEADER..]
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.grown_to(HEADER)
    }
}
