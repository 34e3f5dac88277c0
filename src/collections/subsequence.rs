//! The longest common subsequence of two strings, 64 cells of the usual table at a time.
//!
//! Along a row of the table, each length is equal to the one before or greater by one. So a row is
//! a string of bits, and the next row follows from it by an addition and a few masks (Crochemore,
//! Iliopoulos, Pinzon and Reid's bit-vector method). The table takes one bit per cell.
//!
//! ```text
//!         m y n e w t        0 where the length goes up
//!    m    0 1 1 1 1 1
//!    y    0 0 1 1 1 1
//!    t    0 0 1 1 1 0
//! ```

const WORD_BITS: usize = u64::BITS as usize;

/// Bytes that follow one another in both strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub starts: [usize; 2],
    pub len: usize,
}

/// The runs of a longest common subsequence, last first. Of several, it is the one that skips
/// bytes at the end of `second` before those of `first`.
pub fn common_runs(first: &[u8], second: &[u8]) -> Vec<Run> {
    let width = second.len().div_ceil(WORD_BITS);
    let table = table(first, second, width);
    let mut runs: Vec<Run> = Vec::new();
    let mut ends = [first.len(), second.len()];
    while let [Some(row), Some(column)] = ends.map(|end| end.checked_sub(1)) {
        if first[row] == second[column] {
            match runs.last_mut().filter(|run| run.starts == ends) {
                Some(run) => *run = Run { starts: [row, column], len: run.len + 1 },
                None => runs.push(Run { starts: [row, column], len: 1 }),
            }
            ends = [row, column];
        } else if table[row * width + column / WORD_BITS] >> (column % WORD_BITS) & 1 == 0 {
            ends[0] = row;
        } else {
            ends[1] = column;
        }
    }
    runs
}

fn table(first: &[u8], second: &[u8], width: usize) -> Vec<u64> {
    // For each byte that `first` has, the columns where `second` has it too.
    let mut columns_of = [const { Vec::new() }; 256];
    first.iter().for_each(|&byte| columns_of[usize::from(byte)].resize(width, 0u64));
    for (column, &byte) in second.iter().enumerate() {
        if let Some(word) = columns_of[usize::from(byte)].get_mut(column / WORD_BITS) {
            *word |= 1 << (column % WORD_BITS);
        }
    }
    let (mut table, mut row) = (Vec::with_capacity(first.len() * width), vec![u64::MAX; width]);
    for &byte in first {
        let mut carry = false;
        for (word, &matches) in row.iter_mut().zip(&columns_of[usize::from(byte)]) {
            let sum;
            (sum, carry) = word.carrying_add(*word & matches, carry);
            *word = sum | *word & !matches;
        }
        table.extend_from_slice(&row);
    }
    table
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn plain_length(first: &[u8], second: &[u8]) -> usize {
        let mut row = vec![0; second.len() + 1];
        for byte in first {
            let above = row.clone();
            for (column, other) in second.iter().enumerate() {
                row[column + 1] =
                    if byte == other { above[column] + 1 } else { row[column].max(above[column + 1]) };
            }
        }
        row[second.len()]
    }

    #[test]
    fn the_runs_are_common_in_order_and_as_long_as_can_be() {
        let mut rng = SmallRng::seed_from_u64(1);
        for _ in 0..300 {
            let letters = rng.random_range(1..30);
            let strings = [(); 2].map(|()| {
                (0..rng.random_range(0..200)).map(|_| rng.random_range(0..letters)).collect::<Vec<u8>>()
            });
            let runs = common_runs(&strings[0], &strings[1]);
            assert_eq!(runs.iter().map(|run| run.len).sum::<usize>(), plain_length(&strings[0], &strings[1]));
            assert!(
                runs.iter()
                    .all(|run| strings[0][run.starts[0]..][..run.len]
                        == strings[1][run.starts[1]..][..run.len])
            );
            assert!(runs.windows(2).all(|pair| (0..2).all(|side| pair[1].starts[side] + pair[1].len <= pair[0].starts[side])));
        }
    }
}
