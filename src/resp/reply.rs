//! Writing replies, in either version of the protocol.

use super::number::FloatText;
use crate::collections::{Element, Sds};
use crate::sys::{Short, append_framed};

const CRLF: [u8; 2] = *b"\r\n";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// Replies on their way to one client.
///
/// Each method names what a reply means, and writes whatever the client's protocol has for that.
/// Large strings are not copied in: the reply notes where they belong.
#[derive(Debug, Default)]
pub struct Reply {
    bytes: Vec<u8>,
    /// Each string goes before the byte at its offset.
    shared: Vec<(usize, Sds)>,
    pub protocol: Protocol,
}

/// A point in a reply, to come back to.
#[derive(Clone, Copy)]
pub struct Mark {
    bytes: usize,
    shared: usize,
}

impl Mark {
    /// The [`Reply::copied_len`] at this point.
    pub fn copied_len(self) -> usize {
        self.bytes
    }
}

impl Reply {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, ..Self::default() }
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    #[inline]
    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    /// A short text of our own, with no line break in it.
    #[inline]
    pub fn status(&mut self, text: &str) {
        append_framed(&mut self.bytes, prefix(b'+'), text.as_bytes(), CRLF);
    }

    /// `text` starts with the error's code. Line breaks become spaces, so it may quote a client.
    pub fn error(&mut self, text: &[u8]) {
        self.bytes.push(b'-');
        self.bytes.extend(text.iter().map(|&byte| if CRLF.contains(&byte) { b' ' } else { byte }));
        self.raw(&CRLF);
    }

    #[inline]
    pub fn integer(&mut self, number: impl itoa::Integer) {
        append_framed(&mut self.bytes, prefix(b':'), itoa::Buffer::new().format(number).as_bytes(), CRLF);
    }

    /// A number that may be too large for an integer reply, which clients read as signed.
    #[inline]
    pub fn unsigned(&mut self, number: u64) {
        match i64::try_from(number) {
            Ok(number) => self.integer(number),
            Err(_) => self.big_number(itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        if self.is_resp3() {
            append_framed(&mut self.bytes, prefix(b'('), digits, CRLF)
        } else {
            self.bulk(digits)
        }
    }

    pub fn boolean(&mut self, yes: bool) {
        if self.is_resp3() { self.raw(if yes { b"#t\r\n" } else { b"#f\r\n" }) } else { self.flag(yes) }
    }

    /// Yes or no as commands give it: the integer 1 or 0 in both protocols.
    #[inline]
    pub fn flag(&mut self, yes: bool) {
        self.raw(if yes { b":1\r\n" } else { b":0\r\n" });
    }

    /// A missing string.
    #[inline]
    pub fn null(&mut self) {
        if self.is_resp3() { self.raw(b"_\r\n") } else { self.raw(b"$-1\r\n") }
    }

    /// A missing array.
    #[inline]
    pub fn null_array(&mut self) {
        if self.is_resp3() { self.raw(b"_\r\n") } else { self.raw(b"*-1\r\n") }
    }

    #[inline(always)]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        match short_header(b'$', bytes.len()) {
            Some(header) => append_framed(&mut self.bytes, header, bytes, CRLF),
            None => self.long_bulk(bytes),
        }
    }

    #[inline]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    /// A number as a string.
    #[inline]
    pub fn bulk_integer(&mut self, number: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(number));
    }

    #[inline(always)]
    pub fn element(&mut self, element: Element) {
        match element {
            Element::Bytes(bytes) => self.bulk(bytes),
            Element::Integer(number) => self.bulk_integer(number),
        }
    }

    #[inline]
    pub fn element_or_null(&mut self, element: Option<Element>) {
        match element {
            Some(element) => self.element(element),
            None => self.null(),
        }
    }

    /// A string that goes out by reference.
    pub fn shared_bulk(&mut self, string: &Sds) {
        self.header(b'$', string.len());
        self.shared_raw(string);
        self.raw(&CRLF);
    }

    /// Bytes that are RESP already, and go out by reference.
    pub fn shared_raw(&mut self, bytes: &Sds) {
        self.shared.push((self.bytes.len(), bytes.clone()));
    }

    #[inline]
    pub fn double(&mut self, number: f64) {
        self.double_text(&FloatText::new(number));
    }

    /// A float that has been formatted already.
    #[inline]
    pub fn double_text(&mut self, text: &[u8]) {
        if self.is_resp3() {
            append_framed(&mut self.bytes, prefix(b','), text, CRLF)
        } else {
            self.bulk(text)
        }
    }

    /// Text for people, which `redis-cli` prints as it is.
    pub fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim_as(*b"txt:", text.as_ref());
    }

    /// `format` is three letters and a colon.
    pub fn verbatim_as(&mut self, format: [u8; 4], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.header(b'=', format.len() + text.len());
        [&format, text, &CRLF].into_iter().for_each(|part| self.raw(part));
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    /// An array of strings.
    pub fn bulks(&mut self, strings: impl IntoIterator<IntoIter: ExactSizeIterator, Item: AsRef<[u8]>>) {
        let strings = strings.into_iter();
        self.array(strings.len());
        strings.for_each(|string| self.bulk(string));
    }

    /// Followed by a key and a value for each pair.
    #[inline]
    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3() { self.header(b'%', pairs) } else { self.array(pairs * 2) }
    }

    /// A key of a map, to be followed by its value: `reply.field("length").integer(7)`.
    pub fn field(&mut self, name: &str) -> &mut Self {
        self.bulk(name);
        self
    }

    #[inline]
    pub fn set(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'~' } else { b'*' }, len);
    }

    /// An array that is not the reply to a request.
    #[inline]
    pub fn push(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'>' } else { b'*' }, len);
    }

    /// An array of pairs, such as members with scores, each opened by [`Reply::pair`].
    /// RESP2 flattens it.
    #[inline]
    pub fn pairs(&mut self, pairs: usize) {
        self.array(if self.is_resp3() { pairs } else { pairs * 2 });
    }

    #[inline]
    pub fn pair(&mut self) {
        if self.is_resp3() {
            self.raw(b"*2\r\n");
        }
    }

    /// Bytes that are RESP already.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len(), shared: self.shared.len() }
    }

    /// Forgets everything after `mark`.
    pub fn rewind(&mut self, mark: Mark) {
        self.bytes.truncate(mark.bytes);
        self.shared.truncate(mark.shared);
    }

    /// Moves what `write` writes to `mark`: for a header whose count is known only afterwards.
    pub fn insert_at(&mut self, mark: Mark, write: impl FnOnce(&mut Self)) {
        let end = self.mark();
        write(self);
        assert_eq!(self.shared.len(), end.shared, "only plain bytes can be inserted");
        let inserted = self.bytes.len() - end.bytes;
        self.bytes[mark.bytes..].rotate_right(inserted);
        self.shared[mark.shared..].iter_mut().for_each(|(offset, _)| *offset += inserted);
    }

    /// An array whose length is known once `write` has written it. Returns that length.
    #[inline]
    pub fn counted_array(&mut self, write: impl FnOnce(&mut Self) -> usize) -> usize {
        let start = self.mark();
        let len = write(self);
        self.insert_at(start, |header| header.array(len));
        len
    }

    /// An array of what `write` makes of each item. Returns its length.
    #[inline]
    pub fn array_of<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> usize {
        self.counted_array(|reply| {
            items.fold(0, |len, item| {
                write(reply, item);
                len + 1
            })
        })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.shared.is_empty()
    }

    /// The number of bytes that will go on the wire.
    pub fn len(&self) -> usize {
        self.len_since(Mark { bytes: 0, shared: 0 })
    }

    pub fn len_since(&self, mark: Mark) -> usize {
        let shared = self.shared[mark.shared..].iter().map(|(_, string)| string.len());
        self.bytes.len() - mark.bytes + shared.sum::<usize>()
    }

    /// The part of `len` that is not shared.
    #[inline]
    pub fn copied_len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    #[inline]
    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    /// Hands over what has been written, and keeps the protocol.
    #[inline]
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.protocol))
    }

    #[inline]
    pub fn append(&mut self, other: &Self) {
        let shift = self.bytes.len();
        self.shared.extend(other.shared.iter().map(|(offset, string)| (offset + shift, string.clone())));
        self.raw(&other.bytes);
    }

    /// Forgets everything, and keeps an allocation of ordinary size.
    pub fn clear(&mut self) {
        const KEPT_BYTES_MAX: usize = 128 * 1024;
        self.rewind(Mark { bytes: 0, shared: 0 });
        self.bytes.shrink_to(KEPT_BYTES_MAX);
    }

    /// Piece number `index` of what goes on the wire: own and shared bytes take turns.
    pub fn piece(&self, index: usize) -> Option<&[u8]> {
        let next_shared = self.shared.get(index / 2);
        if index % 2 == 1 {
            return next_shared.map(|(_, string)| &**string);
        }
        let start = if index == 0 { 0 } else { self.shared.get(index / 2 - 1)?.0 };
        Some(&self.bytes[start..next_shared.map_or(self.bytes.len(), |(offset, _)| *offset)])
    }

    /// Everything as it goes on the wire.
    pub fn into_bytes(self) -> Vec<u8> {
        if self.shared.is_empty() {
            return self.bytes;
        }
        let mut bytes = Vec::with_capacity(self.len());
        (0..).map_while(|index| self.piece(index)).for_each(|piece| bytes.extend_from_slice(piece));
        bytes
    }

    #[inline]
    fn header(&mut self, kind: u8, count: usize) {
        append_framed(&mut self.bytes, prefix(kind), itoa::Buffer::new().format(count).as_bytes(), CRLF);
    }

    #[inline(never)]
    fn long_bulk(&mut self, bytes: &[u8]) {
        self.header(b'$', bytes.len());
        append_framed(&mut self.bytes, Short { word: 0, len: 0 }, bytes, CRLF);
    }
}

#[inline(always)]
fn prefix(kind: u8) -> Short {
    Short { word: kind.into(), len: 1 }
}

/// A header with a count of one or two digits, built in a register.
#[inline(always)]
fn short_header(kind: u8, count: usize) -> Option<Short> {
    let count = count as u64;
    match count {
        ..10 => Some(Short {
            word: u64::from_le_bytes([kind, b'0', b'\r', b'\n', 0, 0, 0, 0]) + (count << 8),
            len: 4,
        }),
        10..100 => {
            let digits = (count / 10) << 8 | (count % 10) << 16;
            Some(Short {
                word: u64::from_le_bytes([kind, b'0', b'0', b'\r', b'\n', 0, 0, 0]) + digits,
                len: 5,
            })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_of_every_length_get_the_right_header() {
        for len in 0..1200 {
            let (text, mut reply) = ("x".repeat(len), Reply::default());
            reply.bulk(&text);
            assert_eq!(reply.into_bytes(), format!("${len}\r\n{text}\r\n").as_bytes());
        }
    }

    #[test]
    fn shared_strings_keep_their_places() {
        let mut reply = Reply::default();
        reply.shared_bulk(&Sds::from(b"one".to_vec()));
        let mark = reply.mark();
        reply.shared_bulk(&Sds::from(b"two".to_vec()));
        reply.insert_at(mark, |reply| reply.array(1));
        let mark = reply.mark();
        reply.shared_bulk(&Sds::from(b"forgotten".to_vec()));
        reply.rewind(mark);
        let mut outer = Reply::default();
        outer.ok();
        outer.append(&reply);
        assert_eq!(outer.len(), 27);
        assert_eq!(outer.into_bytes(), b"+OK\r\n$3\r\none\r\n*1\r\n$3\r\ntwo\r\n");
    }
}
