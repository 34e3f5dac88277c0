//! The replies that a socket has not taken yet.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::time::{Duration, Instant};

use crate::config::OutputLimit;
use crate::resp::Reply;

/// Small replies that queue up are joined, so that each does not keep a buffer of its own.
const JOINED_BYTES_MAX: usize = 16 * 1024;
const PIECES_PER_WRITE: usize = 64;

#[derive(Default)]
pub struct Outbox {
    replies: VecDeque<Reply>,
    /// Where the unsent part of the first reply starts.
    piece: usize,
    offset: usize,
    unsent: usize,
    /// How much of the queued replies refers to stored values.
    shared: usize,
    /// What their own buffers take. One is freed only when all of it has been sent.
    capacity: usize,
    over_soft_limit_since: Option<Instant>,
    /// Nothing is written meanwhile.
    pub is_held: bool,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.unsent == 0
    }

    pub fn has_work(&self) -> bool {
        !self.is_empty() && !self.is_held
    }

    pub fn len(&self) -> usize {
        self.unsent
    }

    pub fn shared_len(&self) -> usize {
        self.shared.min(self.unsent)
    }

    pub fn memory_bytes(&self) -> usize {
        self.capacity + self.shared_len()
    }

    pub fn reply_count(&self) -> usize {
        self.replies.len()
    }

    pub fn push(&mut self, reply: Reply) {
        let len = reply.len();
        self.unsent += len;
        self.shared += len - reply.copied_len();
        match self.replies.back_mut() {
            Some(last) if last.copied_len() + len <= JOINED_BYTES_MAX => {
                self.capacity -= last.capacity();
                last.append(&reply);
            }
            _ if len > 0 => self.replies.push_back(reply),
            _ => return,
        }
        self.capacity += self.replies.back().map_or(0, Reply::capacity);
    }

    /// Writes until nothing is left or `write` takes less than it is offered.
    pub fn flush(&mut self, mut write: impl FnMut(&[IoSlice]) -> io::Result<usize>) -> io::Result<()> {
        while self.has_work() {
            let (written, offered) = match self.pieces().next() {
                Some(only) if only.len() == self.unsent => (write(&[IoSlice::new(only)])?, self.unsent),
                _ => {
                    let pieces: Vec<_> = self.pieces().take(PIECES_PER_WRITE).map(IoSlice::new).collect();
                    (write(&pieces)?, pieces.iter().map(|piece| piece.len()).sum())
                }
            };
            self.advance(written);
            if written < offered {
                break;
            }
        }
        Ok(())
    }

    /// Whether the client has fallen further behind, or for longer, than `limit` allows.
    pub fn exceeds(&mut self, limit: OutputLimit) -> bool {
        let is_over = |bytes| bytes > 0 && self.unsent >= bytes;
        let since = is_over(limit.soft).then(|| self.over_soft_limit_since.unwrap_or_else(Instant::now));
        let too_long = since.is_some_and(|since| since.elapsed() > Duration::from_secs(limit.soft_seconds));
        let too_far = is_over(limit.hard);
        self.over_soft_limit_since = since;
        too_far || too_long
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(self.piece).chain(std::iter::repeat(0));
        let pieces = self
            .replies
            .iter()
            .zip(starts)
            .flat_map(|(reply, start)| (start..).map_while(|index| reply.piece(index)));
        pieces.enumerate().map(|(index, piece)| if index == 0 { &piece[self.offset..] } else { piece })
    }

    fn advance(&mut self, written: usize) {
        self.unsent -= written;
        if self.unsent == 0 {
            self.replies = VecDeque::new();
            (self.piece, self.offset, self.shared, self.capacity) = (0, 0, 0, 0);
            self.over_soft_limit_since = None;
            return;
        }
        self.offset += written;
        loop {
            match self.replies[0].piece(self.piece) {
                Some(piece) if self.offset < piece.len() => return,
                Some(piece) => (self.piece, self.offset) = (self.piece + 1, self.offset - piece.len()),
                None => {
                    let sent = self.replies.pop_front().expect("it has just been looked at");
                    self.shared -= sent.len() - sent.copied_len();
                    self.capacity -= sent.capacity();
                    self.piece = 0;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_byte_goes_out_once_however_little_each_write_takes() {
        let mut rng = SmallRng::seed_from_u64(1);
        let (mut outbox, mut expected, mut sent) = (Outbox::default(), Vec::<u8>::new(), Vec::<u8>::new());
        for round in 0..3000 {
            let mut reply = Reply::default();
            for _ in 0..rng.random_range(0..4) {
                let bytes = vec![rng.random(); [0, 5, 9000][rng.random_range(0..3usize)]];
                expected.extend([format!("${}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat());
                if rng.random() { reply.bulk(bytes) } else { reply.shared_bulk(&bytes.into()) }
            }
            outbox.push(reply);
            let mut room =
                if round == 2999 { usize::MAX } else { [0, 3, 100, 20_000][rng.random_range(0..4usize)] };
            let write = |pieces: &[IoSlice]| {
                let before = sent.len();
                sent.extend(pieces.iter().flat_map(|piece| piece.iter()).take(room));
                room -= sent.len() - before;
                Ok(sent.len() - before)
            };
            outbox.flush(write).unwrap();
            assert_eq!(outbox.capacity, outbox.replies.iter().map(Reply::capacity).sum());
        }
        assert!(outbox.is_empty() && sent == expected);
    }
}
