//! The recent part of the write stream: one copy, from which every replica is fed.
//!
//! ```text
//!  start                                                       end
//!    | block | block |      a large batch, as it came     | tail |
//!         ^ a slow replica                 ^ another
//! ```
//!
//! A replica is only an offset into it. Whole blocks go to the sockets by reference, and small
//! batches are gathered in the tail, so that each does not cost an allocation.

use std::collections::VecDeque;

use crate::collections::Sds;
use crate::collections::footprint::{Footprint, array_bytes};
use crate::engine::Offset;
use crate::resp::Reply;

const BLOCK_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Backlog {
    blocks: VecDeque<Block>,
    tail: Vec<u8>,
    end: Offset,
    blocks_memory: usize,
}

struct Block {
    start: Offset,
    bytes: Sds,
}

impl Block {
    fn memory_bytes(&self) -> usize {
        self.bytes.heap_bytes(0)
    }

    fn end(&self) -> Offset {
        Offset(self.start.0 + self.bytes.len() as u64)
    }
}

impl Backlog {
    pub fn starting_at(end: Offset) -> Self {
        Self { end, ..Self::default() }
    }

    pub fn start(&self) -> Offset {
        self.blocks.front().map_or(self.tail_start(), |block| block.start)
    }

    pub fn end(&self) -> Offset {
        self.end
    }

    pub fn bytes_after(&self, offset: Offset) -> usize {
        self.end.0.saturating_sub(offset.0) as usize
    }

    pub fn memory_bytes(&self) -> usize {
        self.blocks_memory + array_bytes::<Block>(self.blocks.capacity()) + self.tail.capacity()
    }

    pub fn push(&mut self, batch: Vec<u8>) {
        if batch.len() >= BLOCK_BYTES {
            self.seal_tail();
            self.end.0 += batch.len() as u64;
            return self.add_block(batch);
        }
        let (fitting, rest) = batch.split_at(batch.len().min(BLOCK_BYTES - self.tail.len()));
        self.extend_tail(fitting);
        if !rest.is_empty() {
            self.seal_tail();
            self.extend_tail(rest);
        }
    }

    /// Frees what lies before `offset`, but for the start of a block that is small beside what is kept.
    pub fn forget_before(&mut self, offset: Offset) {
        while let Some(block) = self.blocks.pop_front_if(|block| block.end() <= offset) {
            self.blocks_memory -= block.memory_bytes();
        }
        if self.blocks.len() < self.blocks.capacity() / 8 {
            self.blocks.shrink_to(2 * self.blocks.len());
        }
        let spare_bytes_max = self.bytes_after(offset).max(BLOCK_BYTES) as u64;
        if let Some(block) =
            self.blocks.front_mut().filter(|block| block.start.0 + spare_bytes_max < offset.0)
        {
            let rest = block.bytes[(offset.0 - block.start.0) as usize..].to_vec();
            let whole = std::mem::replace(block, Block { start: offset, bytes: rest.into() });
            self.blocks_memory -= whole.memory_bytes() - block.memory_bytes();
        }
    }

    /// Adds the stream from `from` on to `reply`, until that is `budget` bytes or more. Returns how far it has come.
    pub fn read(&self, mut from: Offset, budget: usize, reply: &mut Reply) -> Offset {
        let limit = Offset(from.0 + budget as u64);
        for block in self.blocks.range(self.blocks.partition_point(|block| block.end() <= from)..) {
            let rest = &block.bytes[(from.0 - block.start.0) as usize..];
            if from == block.start {
                reply.shared_raw(&block.bytes);
                from = block.end();
            } else {
                let len = rest.len().min((limit.0 - from.0) as usize);
                reply.raw(&rest[..len]);
                from.0 += len as u64;
            }
            if from >= limit {
                return from;
            }
        }
        reply.raw(&self.tail[(from.0 - self.tail_start().0) as usize..]);
        self.end
    }

    fn tail_start(&self) -> Offset {
        Offset(self.end.0 - self.tail.len() as u64)
    }

    fn extend_tail(&mut self, bytes: &[u8]) {
        self.tail.reserve_exact(BLOCK_BYTES - self.tail.len());
        self.tail.extend_from_slice(bytes);
        self.end.0 += bytes.len() as u64;
    }

    fn seal_tail(&mut self) {
        if !self.tail.is_empty() {
            let tail = std::mem::take(&mut self.tail);
            self.add_block(tail);
        }
    }

    /// `bytes` are the last of the stream.
    fn add_block(&mut self, mut bytes: Vec<u8>) {
        if bytes.capacity() > 2 * bytes.len() {
            bytes.shrink_to_fit();
        }
        let block = Block { start: Offset(self.end.0 - bytes.len() as u64), bytes: bytes.into() };
        self.blocks_memory += block.memory_bytes();
        self.blocks.push_back(block);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, RngExt, SeedableRng};

    use super::*;

    #[test]
    fn reads_back_what_a_vector_holds_from_any_offset() {
        let mut rng = SmallRng::seed_from_u64(1);
        let (mut backlog, mut model) = (Backlog::default(), Vec::<u8>::new());
        for _ in 0..500 {
            let mut batch =
                vec![0; rng.random_range(0..[50, 9000, 40_000, 40_000, 400_000][model.len() % 5])];
            rng.fill_bytes(&mut batch);
            model.extend(&batch);
            backlog.push(batch);
            let kept = Offset(model.len().saturating_sub(100_000) as u64);
            backlog.forget_before(kept);
            assert!(backlog.start() <= kept && backlog.memory_bytes() < 400_000);

            let (from, budget) =
                (rng.random_range(backlog.start().0..=backlog.end().0), rng.random_range(1..60_000));
            let mut reply = Reply::default();
            let to = backlog.read(Offset(from), budget, &mut reply);
            assert!(to.0 >= (from + budget as u64).min(model.len() as u64));
            assert!(reply.into_bytes() == model[from as usize..to.0 as usize]);
        }
    }
}
