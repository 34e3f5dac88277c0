//! The packed encodings that came before listpacks, which they are turned into.

use std::io::BufRead;

use super::Input;
use crate::collections::{Element, Listpack};
use crate::rdb::error::{OrDamaged, Result};

/// In the place of a length of one byte: four more follow.
const LONG: u8 = 254;
const END: u8 = 255;

/// No writer made larger ones, and the listpack may be larger still.
const BYTES_MAX: usize = 1 << 31;

pub fn ziplist(input: &mut Input<impl BufRead>) -> Result<Listpack> {
    Unread::new(input.string()?).and_then(Unread::ziplist).or_damaged("a ziplist")
}

pub fn zipmap(input: &mut Input<impl BufRead>) -> Result<Listpack> {
    Unread::new(input.string()?).and_then(Unread::zipmap).or_damaged("a zipmap")
}

struct Unread<'a>(&'a [u8]);

impl<'a> Unread<'a> {
    fn new(bytes: &'a [u8]) -> Option<Self> {
        (bytes.len() <= BYTES_MAX).then_some(Self(bytes))
    }

    /// ```text
    /// | size: u32 | offset of the last entry: u32 | count: u16 | entry | entry | ... | 255 |
    ///
    /// entry   | size of the one before | head | text? |
    /// ```
    fn ziplist(mut self) -> Option<Listpack> {
        let size = self.0.len();
        let [stated_size, last_at] = [self.array()?, self.array()?].map(u32::from_le_bytes);
        let count = u16::from_le_bytes(self.array()?);
        let (mut listpack, mut previous_size) = (Listpack::default(), 0);
        while self.0 != [END] {
            let left = self.0.len();
            self.length().filter(|&stated| stated == previous_size)?;
            listpack.append([self.ziplist_element()?]);
            previous_size = left - self.0.len();
        }
        let is_measured = stated_size as usize == size && last_at as usize == size - 1 - previous_size;
        (is_measured && (count == u16::MAX || usize::from(count) == listpack.len())).then_some(listpack)
    }

    fn ziplist_element(&mut self) -> Option<Element<'a>> {
        let [head] = self.array()?;
        let len = match head {
            ..0x40 => head.into(),
            0x40..0x80 => u16::from_be_bytes([head & 0x3f, self.array::<1>()?[0]]).into(),
            0x80..0xc0 => u32::from_be_bytes(self.array()?) as usize,
            0xf1..0xfe => return Some(Element::Integer((head - 0xf1).into())),
            0xfe => return self.integer(1),
            0xc0 => return self.integer(2),
            0xf0 => return self.integer(3),
            0xd0 => return self.integer(4),
            0xe0 => return self.integer(8),
            _ => return None,
        };
        self.take(len).map(Element::Bytes)
    }

    /// ```text
    /// | count: u8 | length | name | length | spare: u8 | value | spare bytes | ... | 255 |
    /// ```
    fn zipmap(mut self) -> Option<Listpack> {
        let ([count], mut listpack) = (self.array()?, Listpack::default());
        while self.0 != [END] {
            let name = self.length().and_then(|len| self.take(len))?;
            let (len, [spare]) = (self.length()?, self.array()?);
            let value = &self.take(len + usize::from(spare))?[..len];
            listpack.append([name, value].map(Element::Bytes));
        }
        (count >= LONG || 2 * usize::from(count) == listpack.len()).then_some(listpack)
    }

    fn length(&mut self) -> Option<usize> {
        match self.array()? {
            [END] => None,
            [LONG] => Some(u32::from_le_bytes(self.array()?) as usize),
            [len] => Some(len.into()),
        }
    }

    fn integer(&mut self, width: usize) -> Option<Element<'a>> {
        let mut bytes = [0; 8];
        bytes[8 - width..].copy_from_slice(self.take(width)?);
        Some(Element::Integer(i64::from_le_bytes(bytes) >> (8 * (8 - width))))
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }
}
