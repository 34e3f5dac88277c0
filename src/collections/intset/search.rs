//! Searching sorted integers of `WIDTH` bytes with no branch that depends on them.
//!
//! Halving narrows the array to one vector's worth, and a single comparison counts the smaller
//! members in that.

#![allow(unsafe_code)]

use std::hint::select_unpredictable;

const VECTOR_BYTES: usize = 32;

#[inline(always)]
pub fn read<const WIDTH: usize>(member: [u8; WIDTH]) -> i64 {
    let mut bytes = [0; 8];
    bytes[..WIDTH].copy_from_slice(&member);
    let spare_bits = 64 - 8 * WIDTH;
    i64::from_le_bytes(bytes) << spare_bits >> spare_bits
}

/// The index of `number`, or else the index that it would take. It must fit in `WIDTH` bytes.
#[inline]
pub fn search<const WIDTH: usize>(members: &[[u8; WIDTH]], number: i64) -> Result<usize, usize> {
    let lanes = VECTOR_BYTES / WIDTH;
    let (mut start, mut len) = (0, members.len());
    while len > lanes {
        let middle = start + len / 2;
        start = select_unpredictable(read(members[middle]) < number, middle, start);
        len -= len / 2;
    }
    // Members outside the narrowed range are on the right side of `number`, so they may fill the vector.
    start = start.min(members.len().saturating_sub(lanes));
    let index = start + count_below(&members[start..members.len().min(start + lanes)], number);
    if members.get(index).is_some_and(|&member| read(member) == number) { Ok(index) } else { Err(index) }
}

#[inline]
fn count_below<const WIDTH: usize>(members: &[[u8; WIDTH]], number: i64) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Ok(vector) = members.as_flattened().try_into()
        && is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("popcnt")
    {
        // SAFETY: the processor has both features.
        return unsafe { count_below_avx2::<WIDTH>(vector, number) };
    }
    count_below_portable(members, number)
}

#[inline]
fn count_below_portable<const WIDTH: usize>(members: &[[u8; WIDTH]], number: i64) -> usize {
    members.iter().filter(|&&member| read(member) < number).count()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,popcnt")]
fn count_below_avx2<const WIDTH: usize>(members: &[u8; VECTOR_BYTES], number: i64) -> usize {
    use std::arch::x86_64::*;

    // SAFETY: `members` is as long as a vector, and this load needs no alignment.
    let members = unsafe { _mm256_loadu_si256(members.as_ptr().cast()) };
    let below = match WIDTH {
        2 => _mm256_cmpgt_epi16(_mm256_set1_epi16(number as i16), members),
        4 => _mm256_cmpgt_epi32(_mm256_set1_epi32(number as i32), members),
        _ => _mm256_cmpgt_epi64(_mm256_set1_epi64x(number), members),
    };
    _mm256_movemask_epi8(below).count_ones() as usize / WIDTH
}
