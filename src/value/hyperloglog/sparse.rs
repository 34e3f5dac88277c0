//! The registers as runs of equal ones, which is short while most are zero.
//!
//! ```text
//! 00llllll             up to 64 zeros
//! 01llllll llllllll    up to 16,384 zeros
//! 1rrrrrll             up to 4 registers with a rank of up to 32
//! ```
//!
//! Each length and rank is stored less one. A client may have written the bytes, so nothing here
//! assumes that the runs add up.

use std::iter;
use std::ops::Range;

use super::{Fault, HEADER, Histogram, Observation, REGISTERS, Registers};
use crate::value::Str;

const LONG_ZEROS: u8 = 0x40;
const RANKED: u8 = 0x80;

const SHORT_ZEROS_MAX: usize = 64;
const RANKED_LEN_MAX: usize = 4;
const RANK_MAX: u8 = 32;

/// After a change, this many steps are spent on joining the runs around it.
const JOINING_STEPS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub rank: u8,
    pub len: usize,
    /// The bytes that it takes.
    pub size: usize,
}

impl Run {
    fn new(rank: u8, len: usize) -> Self {
        Self { rank, len, size: len.min(1) + usize::from(len > SHORT_ZEROS_MAX) }
    }

    #[inline(always)]
    fn read(bytes: &[u8], at: usize) -> Option<Self> {
        let first = *bytes.get(at)?;
        if first & (RANKED | LONG_ZEROS) == LONG_ZEROS {
            let stored = u16::from_be_bytes([first & !LONG_ZEROS, *bytes.get(at + 1)?]);
            return Some(Self { rank: 0, len: usize::from(stored) + 1, size: 2 });
        }
        let (rank, stored) =
            if first < RANKED { (0, first) } else { (((first & !RANKED) >> 2) + 1, first & 3) };
        Some(Self { rank, len: usize::from(stored) + 1, size: 1 })
    }

    /// Nothing, if the run is empty.
    fn bytes(self) -> impl Iterator<Item = u8> {
        let [high, low] = (self.len.saturating_sub(1) as u16).to_be_bytes();
        let bytes = match (self.rank, self.size) {
            (0, 2) => [LONG_ZEROS | high, low],
            (0, _) => [low, 0],
            (rank, _) => [RANKED | (rank - 1) << 2 | low, 0],
        };
        bytes.into_iter().take(self.size)
    }
}

pub fn runs(bytes: &[u8]) -> impl Iterator<Item = Run> {
    let mut at = 0;
    iter::from_fn(move || Run::read(bytes, at).inspect(|run| at += run.size))
}

/// Visits each rank with its registers, and checks that the runs cover them all exactly.
#[inline]
fn for_each_run(bytes: &[u8], mut visit: impl FnMut(u8, Range<usize>)) -> Result<(), Fault> {
    let (mut covered, mut read) = (0, 0);
    for run in runs(bytes) {
        if covered + run.len > REGISTERS {
            return Err(Fault::Corrupt);
        }
        visit(run.rank, covered..covered + run.len);
        (covered, read) = (covered + run.len, read + run.size);
    }
    if (covered, read) == (REGISTERS, bytes.len()) { Ok(()) } else { Err(Fault::Corrupt) }
}

pub fn histogram(bytes: &[u8]) -> Result<Histogram, Fault> {
    let mut histogram = Histogram::EMPTY;
    for_each_run(bytes, |rank, registers| histogram.add(rank, registers.len()))?;
    Ok(histogram)
}

pub fn merge_into(bytes: &[u8], union: &mut Registers) -> Result<(), Fault> {
    for_each_run(bytes, |rank, registers| {
        if rank > 0 {
            union.0[registers].iter_mut().for_each(|register| *register = rank.max(*register));
        }
    })
}

/// Returns whether the register was lower, or `None` if raising it takes the dense encoding.
pub fn raise(
    string: &mut Str,
    Observation { index, rank }: Observation,
    bytes_max: usize,
) -> Result<Option<bool>, Fault> {
    if rank > RANK_MAX {
        return Ok(None);
    }
    let bytes: &[u8] = string;
    let (mut at, mut before) = skip_towards(bytes, index);
    let mut previous_at = at;
    let run = loop {
        let run = Run::read(bytes, at).ok_or(Fault::Corrupt)?;
        if before < run.len {
            break run;
        }
        (previous_at, at, before) = (at, at + run.size, before - run.len);
    };
    if run.rank >= rank {
        return Ok(Some(false));
    }
    let pieces = [Run::new(run.rank, before), Run::new(rank, 1), Run::new(run.rank, run.len - before - 1)];
    let size: usize = pieces.iter().map(|piece| piece.size).sum();
    if size > run.size && bytes.len() + size - run.size > bytes_max {
        return Ok(None);
    }
    let mut encoded = [0; 5];
    encoded.iter_mut().zip(pieces.into_iter().flat_map(Run::bytes)).for_each(|(slot, byte)| *slot = byte);
    string.splice(at..at + run.size, &encoded[..size]);
    join_from(string, previous_at);
    Ok(Some(true))
}

fn join_from(string: &mut Str, mut at: usize) {
    for _ in 0..JOINING_STEPS {
        let Some(run) = Run::read(string, at) else { return };
        let fits = |next: &Run| run.rank > 0 && next.rank == run.rank && run.len + next.len <= RANKED_LEN_MAX;
        let joined =
            Run::read(string, at + run.size).filter(fits).map(|next| Run::new(run.rank, run.len + next.len));
        match joined.and_then(|joined| joined.bytes().next()) {
            Some(byte) => string.splice(at..at + 2, &[byte]),
            None => at += run.size,
        }
    }
}

/// Passes most of the runs before a register, a word at a time. Returns where it stopped, which is
/// at least one run early unless that is the start, and how many registers are still to pass.
fn skip_towards(bytes: &[u8], index: usize) -> (usize, usize) {
    let (mut stop, mut at, mut before) = ((HEADER, index), HEADER, index);
    while let Some(&word) = bytes[at..].first_chunk() {
        let (size, len) = measure_runs(u64::from_le_bytes(word));
        let Some(left) = before.checked_sub(len) else { break };
        (stop, at, before) = ((at, before), at + size, left);
    }
    stop
}

/// The size and the length of the whole runs in eight bytes that start with one, without a branch.
#[inline(always)]
fn measure_runs(word: u64) -> (usize, usize) {
    const ONES: u64 = 0x0101_0101_0101_0101;
    const EVEN_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    let sum_of_bytes =
        |bytes: u64| ((bytes & EVEN_BYTES) + (bytes >> 8 & EVEN_BYTES)).wrapping_mul(ONES & EVEN_BYTES) >> 48;
    // Each of these has a 1 in the bytes that it names.
    let ranked = word >> 7 & ONES;
    let look_long = word >> 6 & ONES & !ranked;
    let long = LONG_STARTS[(look_long.wrapping_mul(0x0102_0408_1020_4080) >> 56) as usize];
    let cut_off = long >> 56;
    let whole = u64::MAX >> (8 * cut_off);
    let second = long << 8;

    let low_bits = (0x3f * ONES - 0x3c * ranked) & !(0xff * long) | (0xff * second);
    let low = ((word & low_bits) + (ONES & !second)) & whole;
    let high = word & (0x3f * long) & whole;
    (8 - cut_off as usize, (sum_of_bytes(low) + (sum_of_bytes(high) << 8)) as usize)
}

/// Given a bit for each byte of a word that looks like the start of a two-byte run, a 1 in those
/// that are. The others are second bytes.
static LONG_STARTS: [u64; 256] = {
    let mut table = [0; 256];
    let mut lookalikes = 0;
    while lookalikes < table.len() {
        let mut byte = 0;
        while byte < 8 {
            let is_start = lookalikes >> byte & 1;
            table[lookalikes] |= (is_start as u64) << (8 * byte);
            byte += 1 + is_start;
        }
        lookalikes += 1;
    }
    table
};
