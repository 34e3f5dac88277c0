//! Lengths and strings on their way out, gathered into large writes.

use std::io::{self, Write};
use std::mem;

use crc_fast::Digest;

use crate::collections::{Digits, Element, lzf, parse_integer};
use crate::rdb::Options;
use crate::rdb::format::{NO_CHECKSUM, lead, new_crc};
use crate::sys::UnixMillis;

/// Small enough to stay in the cache between being filled, summed and written.
const BUFFER_BYTES: usize = 256 << 10;

/// Compression is not tried on less, nor kept for a smaller saving.
const COMPRESSED_FROM_BYTES: usize = 21;
const SAVING_MIN: usize = 4;

/// After a failed write it discards the rest, so that only [`Output::check`] need return the error.
pub struct Output<W> {
    sink: W,
    buffer: Vec<u8>,
    compressed: Vec<u8>,
    options: Options,
    crc: Digest,
    sent: u64,
    failure: Option<io::Error>,
}

impl<W: Write> Output<W> {
    pub fn new(sink: W, options: Options) -> Self {
        let (buffer, compressed) = (Vec::with_capacity(256), Vec::new());
        Self { sink, buffer, compressed, options, crc: new_crc(), sent: 0, failure: None }
    }

    pub fn len(&self) -> u64 {
        self.sent + self.buffer.len() as u64
    }

    #[inline]
    pub fn check(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Adds the checksum, and flushes.
    pub fn finish(mut self) -> io::Result<()> {
        self.send(&[]);
        self.check()?;
        let checksum = if self.options.checksum { self.crc.finalize() } else { NO_CHECKSUM };
        self.sink.write_all(&checksum.to_le_bytes())?;
        self.sink.flush()
    }

    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        if self.buffer.len() + bytes.len() <= BUFFER_BYTES {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.overflow(bytes);
        }
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.raw(&[byte]);
    }

    #[inline]
    pub fn time(&mut self, time: UnixMillis) {
        self.raw(&time.0.to_le_bytes());
    }

    #[inline(always)]
    pub fn number(&mut self, number: u64) {
        match number {
            ..0x40 => self.byte(number as u8),
            0x40..0x4000 => self.raw(&[lead::LENGTH_14 | (number >> 8) as u8, number as u8]),
            0x4000..0x1_0000_0000 => self.led(lead::LENGTH_32, &(number as u32).to_be_bytes()),
            _ => self.led(lead::LENGTH_64, &number.to_be_bytes()),
        }
    }

    #[inline(always)]
    pub fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    #[inline]
    pub fn string(&mut self, bytes: &[u8]) {
        if bytes.len() >= COMPRESSED_FROM_BYTES {
            if self.options.compress && self.try_compressing(bytes) {
                return;
            }
        } else if let Some(Ok(number)) = parse_integer(bytes).map(i32::try_from) {
            return self.integer(number);
        }
        self.count(bytes.len());
        self.raw(bytes);
    }

    #[inline]
    pub fn element(&mut self, element: Element) {
        self.string(element.text(&mut Digits::new()));
    }

    /// A string of `len` bytes that is compressed already.
    pub fn lzf(&mut self, compressed: &[u8], len: usize) {
        self.byte(lead::LZF);
        self.count(compressed.len());
        self.count(len);
        self.raw(compressed);
    }

    fn integer(&mut self, number: i32) {
        let bytes = number.to_le_bytes();
        match number {
            -0x80..0x80 => self.led(lead::INTEGER_8, &bytes[..1]),
            -0x8000..0x8000 => self.led(lead::INTEGER_16, &bytes[..2]),
            _ => self.led(lead::INTEGER_32, &bytes),
        }
    }

    fn led(&mut self, lead: u8, bytes: &[u8]) {
        self.byte(lead);
        self.raw(bytes);
    }

    fn try_compressing(&mut self, bytes: &[u8]) -> bool {
        let (mut room, most) = (mem::take(&mut self.compressed), bytes.len() - SAVING_MIN);
        if room.len() < most {
            // Fresh zeros cost no memory until they are written over.
            room = vec![0; most.next_power_of_two()];
        }
        let len = lzf::compress(bytes, &mut room[..most]).inspect(|&len| self.lzf(&room[..len], bytes.len()));
        self.compressed = room;
        len.is_some()
    }

    #[cold]
    fn overflow(&mut self, bytes: &[u8]) {
        let (long, short) = bytes.split_at(if bytes.len() < BUFFER_BYTES { 0 } else { bytes.len() });
        self.send(long);
        self.buffer.extend_from_slice(short);
    }

    /// Writes the buffer, and then `more`.
    fn send(&mut self, more: &[u8]) {
        for bytes in [&self.buffer, more] {
            self.sent += bytes.len() as u64;
            if self.options.checksum {
                self.crc.update(bytes);
            }
            if self.failure.is_none() {
                self.failure = self.sink.write_all(bytes).err();
            }
        }
        self.buffer.clear();
    }
}
