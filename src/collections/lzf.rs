//! LZF, the compression of RDB files and of a list's inner nodes.
//!
//! ```text
//! 000lllll bytes ...            l + 1 bytes as they are
//! lllddddd dddddddd             l + 2 bytes again, from d + 1 bytes back; l is 1 to 6
//! 111ddddd llllllll dddddddd    l + 9 bytes again
//! ```
//!
//! The `lzf` crate only checks this module in tests. Its compressor panics on some inputs and clears
//! half a megabyte for each call, and its decoder repeats a byte at a time.

const LITERALS_MAX: usize = 32;
const MATCH_MIN: usize = 3;
const MATCH_MAX: usize = 264;
const DISTANCE_MAX: usize = 8192;

/// Other decoders count in an `i32`.
const PLAIN_BYTES_MAX: usize = i32::MAX as usize;

/// Compresses `input` into the start of `output` and returns the length, unless it does not fit.
/// The length of `output` thus says what saving is worth having.
pub fn compress(input: &[u8], output: &mut [u8]) -> Option<usize> {
    match input.len() {
        1..=256 => compress_with_table::<256>(input, output),
        257..=2048 => compress_with_table::<2048>(input, output),
        2049..=PLAIN_BYTES_MAX => compress_with_table::<8192>(input, output),
        _ => None,
    }
}

/// The `len` bytes that `input` stands for, unless it is corrupt. Neither need be trusted.
pub fn decompress(mut input: &[u8], len: usize) -> Option<Vec<u8>> {
    // Three bytes stand for a longest match at best.
    if len > PLAIN_BYTES_MAX || len / (MATCH_MAX / 3) > input.len() {
        return None;
    }
    let mut plain = Plain { bytes: vec![0; len], len: 0 };
    let distance = |lead: u8, low| usize::from(u16::from_be_bytes([lead & 0x1f, low])) + 1;
    loop {
        input = match *input {
            [] => return (plain.len == len).then_some(plain.bytes),
            [lead @ ..0x20, ref rest @ ..] => plain.literals(rest, usize::from(lead) + 1)?,
            [lead @ ..0xe0, low, ref rest @ ..] => {
                plain.repeat(distance(lead, low), usize::from(lead >> 5) + 2).map(|()| rest)?
            }
            [lead, extra, low, ref rest @ ..] => {
                plain.repeat(distance(lead, low), usize::from(extra) + 9).map(|()| rest)?
            }
            _ => return None,
        };
    }
}

/// What has been decompressed so far. Where there is room, a step copies a fixed number of bytes,
/// which takes no call and no branch on the length; the next step overwrites the excess.
struct Plain {
    bytes: Vec<u8>,
    len: usize,
}

impl Plain {
    /// Returns the rest of `input`.
    #[inline(always)]
    fn literals<'a>(&mut self, input: &'a [u8], len: usize) -> Option<&'a [u8]> {
        let ((run, rest), room) = (input.split_at_checked(len)?, &mut self.bytes[self.len..]);
        match (room.first_chunk_mut::<LITERALS_MAX>(), input.first_chunk()) {
            (Some(room), Some(run)) => *room = *run,
            _ => room.get_mut(..len)?.copy_from_slice(run),
        }
        self.len += len;
        Some(rest)
    }

    #[inline(always)]
    fn repeat(&mut self, distance: usize, len: usize) -> Option<()> {
        const SHORT: usize = 16;
        let (from, end) = (self.len.checked_sub(distance)?, self.len + len);
        if len <= distance.min(SHORT) && self.len + SHORT <= self.bytes.len() {
            self.bytes.copy_within(from..from + SHORT, self.len);
            self.len = end;
            return Some(());
        }
        // A match may reach into its own output, which doubles with each copy.
        let bytes = self.bytes.get_mut(..end)?;
        while self.len < end {
            let taken = (self.len - from).min(end - self.len);
            bytes.copy_within(from..from + taken, self.len);
            self.len += taken;
        }
        Some(())
    }
}

fn compress_with_table<const SLOTS: usize>(input: &[u8], output: &mut [u8]) -> Option<usize> {
    // The low bits of where each triple was last seen. A stale slot merely fails the comparison.
    let mut last_seen = [0u16; SLOTS];
    let mut writer = Writer { output, len: 0 };
    let (mut written, mut at) = (0, 0);
    while let Some(triple) = triple_at(input, at) {
        let slot = &mut last_seen[(triple.wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2())) as usize];
        let distance = usize::from((at as u16).wrapping_sub(*slot));
        *slot = at as u16;
        if (1..=DISTANCE_MAX).contains(&distance) && triple_at(input, at - distance) == Some(triple) {
            let len = common_len(&input[at - distance..], &input[at..input.len().min(at + MATCH_MAX)]);
            writer.literals(&input[written..at])?;
            writer.repeat(distance, len)?;
            at += len;
            written = at;
        } else {
            // Hurry through data that does not compress.
            at += 1 + ((at - written) / 64).min(16);
        }
    }
    writer.literals(&input[written..])?;
    Some(writer.len)
}

#[inline(always)]
fn triple_at(input: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*input.get(at..)?.first_chunk()?) << 8)
}

/// How many bytes both start with.
#[inline]
pub(super) fn common_len(left: &[u8], right: &[u8]) -> usize {
    let mut len = 0;
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        let difference = u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right);
        if difference != 0 {
            return len + difference.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len + left[len..].iter().zip(&right[len..]).take_while(|(left, right)| left == right).count()
}

struct Writer<'a> {
    output: &'a mut [u8],
    len: usize,
}

impl Writer<'_> {
    #[inline(always)]
    fn literals(&mut self, bytes: &[u8]) -> Option<()> {
        bytes.chunks(LITERALS_MAX).try_for_each(|run| {
            self.put(&[run.len() as u8 - 1])?;
            self.put(run)
        })
    }

    #[inline(always)]
    fn repeat(&mut self, distance: usize, len: usize) -> Option<()> {
        let [high, low] = (distance as u16 - 1).to_be_bytes();
        match len {
            MATCH_MIN..9 => self.put(&[(len as u8 - 2) << 5 | high, low]),
            _ => self.put(&[7 << 5 | high, (len - 9) as u8, low]),
        }
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) -> Option<()> {
        self.output.get_mut(self.len..self.len + bytes.len())?.copy_from_slice(bytes);
        self.len += bytes.len();
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::collections::listpack::tests::seeded;

    fn round_trip(input: &[u8]) -> usize {
        let mut output = vec![0; input.len() + input.len() / LITERALS_MAX + 1];
        let len = compress(input, &mut output).unwrap();
        assert_eq!(decompress(&output[..len], input.len()).unwrap(), input);
        assert_eq!(lzf::decompress(&output[..len], input.len()).unwrap(), input);
        assert_eq!(compress(input, &mut output[..len - 1]), None);
        len
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn noise_with_repeats_comes_back(
            parts in vec((vec(any::<u8>(), 1..70), 1..9000usize, 0..12u32), 1..200),
        ) {
            let mut input = Vec::new();
            for (noise, distance, len_bits) in parts {
                input.extend(noise);
                let from = input.len().saturating_sub(distance);
                (from..from + (1 << len_bits)).for_each(|at| input.push(input[at]));
            }
            for len in [5, 100, 2000, input.len()] {
                round_trip(&input[..len.min(input.len())]);
            }
        }

        #[test]
        fn damaged_input_is_judged_as_by_another_decoder(
            plain in vec(0..3u8, 5..400),
            (place, byte, cut) in any::<(prop::sample::Index, u8, prop::sample::Index)>(),
        ) {
            let mut packed = vec![0; 500];
            let len = compress(&plain, &mut packed).unwrap();
            packed[place.index(len)] = byte;
            for input in [&packed[..len], &packed[..=cut.index(len)]] {
                let expected = lzf::decompress(input, 1 << 16).ok();
                let len = expected.as_ref().map_or(plain.len(), Vec::len);
                assert_eq!(decompress(input, len), expected);
                assert_eq!([len - 1, len + 1].map(|len| decompress(input, len)), [None, None]);
            }
        }
    }

    #[test]
    fn a_match_may_end_near_the_end_of_the_input() {
        for len in 163..170 {
            let mut input: Vec<u8> = (0..len).collect();
            input.copy_within(1..4, 160);
            round_trip(&input);
        }
    }

    #[test]
    fn a_run_shrinks_to_longest_matches() {
        assert_eq!(round_trip(&vec![7; 1 + 1000 * MATCH_MAX]), 2 + 1000 * 3);
    }

    #[test]
    fn a_false_length_is_refused() {
        assert_eq!(
            [0, 1, 2, 1 << 30, usize::MAX].map(|len| decompress(b"\0a", len).is_some()),
            [false, true, false, false, false]
        );
    }
}
