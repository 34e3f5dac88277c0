//! Lengths and strings on their way in, lent straight from the source's buffer.
//!
//! The buffer is consumed, and added to the checksum, only once all of it has been read. No length is
//! trusted: memory is taken as the bytes arrive.

use std::io::{BufRead, ErrorKind};
use std::mem;

use crc_fast::Digest;

use crate::collections::quicklist::ELEMENT_BYTES_MAX;
use crate::collections::{Digits, Listpack, lzf};
use crate::rdb::ReadError;
use crate::rdb::error::{Cause, OrDamaged, Result};
use crate::rdb::format::{lead, new_crc};
use crate::sys::UnixMillis;

pub struct Input<R> {
    source: R,
    /// The length of the source's buffer, and how much of it has been read.
    buffered: usize,
    at: usize,
    consumed: u64,
    crc: Digest,
    /// A string that was compressed, or that reached past the end of the buffer.
    gathered: Vec<u8>,
    digits: Digits,
}

/// Where a string that has just been read lies.
enum Found {
    /// So many bytes, up to the current place in the buffer.
    Buffered(usize),
    Gathered,
    Integer(i32),
}

impl<R: BufRead> Input<R> {
    pub fn new(source: R) -> Self {
        let (gathered, digits) = Default::default();
        Self { source, buffered: 0, at: 0, consumed: 0, crc: new_crc(), gathered, digits }
    }

    pub fn offset(&self) -> u64 {
        self.consumed + self.at as u64
    }

    pub fn error(&self, cause: Cause) -> ReadError {
        ReadError { offset: self.offset(), cause }
    }

    /// Consumes exactly what has been read, and returns the checksum of all of that.
    pub fn settle(&mut self) -> Result<u64> {
        if self.at > 0 {
            self.crc.update(&self.source.fill_buf()?[..self.at]);
            self.source.consume(self.at);
        }
        (self.consumed, self.buffered, self.at) = (self.offset(), 0, 0);
        Ok(self.crc.finalize())
    }

    #[inline(always)]
    pub fn bytes(&mut self, len: usize) -> Result<&[u8]> {
        let found = self.advance(len)?;
        self.lend(found)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(*self.bytes(N)?.first_chunk().expect("as many bytes were read"))
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn time(&mut self) -> Result<UnixMillis> {
        self.array().map(i64::from_le_bytes).map(UnixMillis)
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.number_from(first)
    }

    /// A key, or an element of a collection.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&[u8]> {
        let found = self.find_string()?;
        let bytes = self.lend(found)?;
        if bytes.len() > ELEMENT_BYTES_MAX {
            return Err(Cause::Unsupported("a key or an element of 4 GiB"));
        }
        Ok(bytes)
    }

    pub fn string_into(&mut self, room: &mut Vec<u8>) -> Result<()> {
        room.clear();
        room.extend_from_slice(self.string()?);
        Ok(())
    }

    pub fn owned_string(&mut self) -> Result<Vec<u8>> {
        self.string_as(0, <[u8]>::to_vec, |owned| owned)
    }

    /// Gives a string to `copy`, or to `keep` if it is over `copied_max` and has an allocation already.
    #[inline(always)]
    pub fn string_as<T>(
        &mut self,
        copied_max: usize,
        copy: impl FnOnce(&[u8]) -> T,
        keep: impl FnOnce(Vec<u8>) -> T,
    ) -> Result<T> {
        match self.find_string()? {
            Found::Gathered if self.gathered.len() > copied_max => {
                self.gathered.shrink_to_fit();
                Ok(keep(mem::take(&mut self.gathered)))
            }
            found => self.lend(found).map(copy),
        }
    }

    pub fn listpack(&mut self) -> Result<Listpack> {
        Listpack::validate(self.owned_string()?).or_damaged("a listpack")
    }

    /// A count, and then so many of what `read` reads.
    #[inline]
    pub fn list_of<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.number()?).map(|_| read(self)).collect()
    }

    #[inline(always)]
    fn number_from(&mut self, first: u8) -> Result<u64> {
        Ok(match first {
            ..lead::LENGTH_14 => first.into(),
            lead::LENGTH_14..lead::LENGTH_32 => {
                u16::from_be_bytes([first - lead::LENGTH_14, self.byte()?]).into()
            }
            lead::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            lead::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(Cause::Damaged("a length")),
        })
    }

    #[inline(always)]
    fn find_string(&mut self) -> Result<Found> {
        match self.byte()? {
            len @ ..lead::LENGTH_14 => self.advance(len.into()),
            first => self.find_other_string(first),
        }
    }

    fn find_other_string(&mut self, first: u8) -> Result<Found> {
        match first {
            lead::INTEGER_8 => Ok(Found::Integer(i8::from_le_bytes(self.array()?).into())),
            lead::INTEGER_16 => Ok(Found::Integer(i16::from_le_bytes(self.array()?).into())),
            lead::INTEGER_32 => Ok(Found::Integer(i32::from_le_bytes(self.array()?))),
            lead::LZF => {
                let (compressed_len, len) = (self.number()? as usize, self.number()? as usize);
                let plain = lzf::decompress(self.bytes(compressed_len)?, len);
                self.gathered = plain.or_damaged("a compressed string")?;
                Ok(Found::Gathered)
            }
            _ => self.number_from(first).and_then(|len| self.advance(len as usize)),
        }
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) -> Result<Found> {
        if len > self.buffered - self.at {
            return self.gather(len);
        }
        self.at += len;
        Ok(Found::Buffered(len))
    }

    #[inline(always)]
    fn lend(&mut self, found: Found) -> Result<&[u8]> {
        Ok(match found {
            Found::Buffered(len) => &self.source.fill_buf()?[self.at - len..self.at],
            Found::Gathered => &self.gathered,
            Found::Integer(number) => self.digits.format(number).as_bytes(),
        })
    }

    #[cold]
    fn gather(&mut self, len: usize) -> Result<Found> {
        self.gathered.clear();
        while self.gathered.len() < len {
            if self.at == self.buffered {
                self.refill()?;
            }
            let taken = (len - self.gathered.len()).min(self.buffered - self.at);
            self.gathered.extend_from_slice(&self.source.fill_buf()?[self.at..][..taken]);
            self.at += taken;
        }
        Ok(Found::Gathered)
    }

    fn refill(&mut self) -> Result<()> {
        self.settle()?;
        while self.buffered == 0 {
            match self.source.fill_buf() {
                Ok([]) => return Err(Cause::Truncated),
                Ok(buffer) => self.buffered = buffer.len(),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
