//! Reading requests: arrays of strings, or inline lines of words.
//!
//! Requests are parsed where they were read, and an argument is only a span of that buffer. When
//! the bytes end in the middle of a request the parser remembers how far it came, so the work is
//! linear however the input is cut up. A large argument that has not fully arrived gets an
//! allocation of its own, which grows with it and can then become a value without a copy.

use std::ops::Range;

use super::words::for_each_word;
use crate::collections::{Sds, parse_integer};

/// The longest inline request, and the longest line that may hold a count.
const LINE_BYTES_MAX: usize = 64 * 1024;
/// The most that one read takes in, and so the longest turn that one client gets.
const READ_BYTES_MAX: usize = 32 * 1024;
/// A shorter argument never gets an allocation of its own.
pub const LARGE_BYTES_MIN: usize = 32 * 1024;
/// Offsets are 32 bits wide, so no request may be longer, whatever the settings say.
const REQUEST_BYTES_MAX: usize = u32::MAX as usize - 2 * READ_BYTES_MAX;
/// Read past the end of a large argument, so that a short read shows when the socket is drained.
const OVERREAD_BYTES: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bulk_bytes_max: usize,
    pub request_bytes_max: usize,
}

/// Each ends the connection, after the requests before it have been answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("too big inline request")]
    InlineTooLong,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("too big mbulk count string")]
    CountTooLong,
    #[error("too big bulk count string")]
    LengthTooLong,
    #[error("invalid multibulk length")]
    BadCount,
    #[error("invalid bulk length")]
    BadLength,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotBulk(u8),
    #[error("request exceeds client-query-buffer-limit")]
    RequestTooLong,
    #[error("unauthenticated multibulk length")]
    StrangersCount,
    #[error("unauthenticated bulk length")]
    StrangersLength,
}

/// The size of a request that has not all arrived, as far as it has been declared.
#[derive(Clone, Copy, Debug)]
pub struct Unfinished {
    pub arguments: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug)]
enum Span {
    Wire { start: u32, len: u32 },
    Word { start: u32, len: u32 },
    Large { index: u32 },
}

/// What one connection has sent: some whole requests, then perhaps the start of another.
#[derive(Debug, Default)]
pub struct Input {
    wire: Vec<u8>,
    /// The unquoted words of inline requests.
    words: Vec<u8>,
    large: Vec<Sds>,
    spans: Vec<Span>,
    /// For each whole request, where its spans end.
    ends: Vec<u32>,
    progress: Progress,
    arriving: Option<Arriving>,
}

/// How far parsing has come. It is copied out while parsing, so that it can stay in registers.
#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    /// How much of `wire` has been parsed, and how much of that belongs to whole requests.
    parsed: usize,
    finished: usize,
    /// How many more arguments the unfinished request has.
    args_missing: usize,
    /// The bytes that the unfinished request holds outside `wire`.
    large_bytes: usize,
}

impl Progress {
    /// The size of the unfinished request, as far as it is known.
    #[inline(always)]
    fn request_bytes(self) -> usize {
        self.parsed - self.finished + self.large_bytes
    }

    #[inline(always)]
    fn finish_request(&mut self) {
        (self.finished, self.large_bytes) = (self.parsed, 0);
    }
}

/// A large argument on its way in.
#[derive(Debug)]
struct Arriving {
    bytes: Vec<u8>,
    len: usize,
}

impl Input {
    /// Where to append what is read next, and the most to read. The room has been reserved.
    pub fn room(&mut self) -> (&mut Vec<u8>, usize) {
        let Some(Arriving { bytes, len }) = &mut self.arriving else {
            // A few bytes left over from the last read should not double the buffer.
            if self.wire.capacity() - self.wire.len() < READ_BYTES_MAX / 2 {
                self.wire.reserve(READ_BYTES_MAX);
            }
            let room = READ_BYTES_MAX.min(self.wire.capacity() - self.wire.len());
            return (&mut self.wire, room);
        };
        if bytes.len() == bytes.capacity() {
            bytes.reserve_exact(room_for(bytes.len(), *len) - bytes.len());
        }
        let room = bytes.capacity().min(*len + OVERREAD_BYTES) - bytes.len();
        (bytes, room)
    }

    /// Parses what has been read since the last call.
    pub fn parse(&mut self, limits: Limits) -> Result<(), ProtocolError> {
        let limits = Limits { request_bytes_max: limits.request_bytes_max.min(REQUEST_BYTES_MAX), ..limits };
        if !self.finish_arriving() {
            return Ok(());
        }
        let mut progress = self.progress;
        let outcome = self.parse_requests(&mut progress, limits);
        self.progress = progress;
        outcome
    }

    /// The number of whole requests.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Whether part of a request has arrived. Meaningful after `discard_finished`.
    pub fn has_unfinished(&self) -> bool {
        !self.wire.is_empty()
    }

    /// How many bytes of that have arrived. Meaningful after `discard_finished`.
    pub fn unfinished_bytes(&self) -> usize {
        let large: usize = self.large.iter().map(|argument| argument.len() + 2).sum();
        self.wire.len() + large + self.arriving.as_ref().map_or(0, |arriving| arriving.bytes.len())
    }

    pub fn unfinished(&self) -> Unfinished {
        let Progress { finished, args_missing, large_bytes, .. } = self.progress;
        let arguments = self.spans.len() - self.finished_spans() + args_missing;
        Unfinished { arguments, bytes: self.wire.len() - finished + large_bytes }
    }

    /// What has arrived of a large argument, or else all that the buffer holds.
    #[inline]
    pub fn pending_bytes(&self) -> usize {
        self.arriving.as_ref().map_or(self.wire.len(), |arriving| arriving.bytes.len())
    }

    /// The memory that it takes.
    #[inline]
    pub fn capacity(&self) -> usize {
        let to_come = self.arriving.as_ref().map_or(0, |it| it.len.saturating_sub(it.bytes.capacity()));
        self.wire.capacity() + self.spans.capacity() * size_of::<Span>() + self.progress.large_bytes - to_come
    }

    pub fn shrink_to_fit(&mut self) {
        (self.words, self.ends) = Default::default();
        self.wire.shrink_to_fit();
        self.spans.shrink_to_fit();
    }

    /// Which of `args` belong to a request. Never empty.
    #[inline]
    pub fn request(&self, index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[index] as usize
    }

    #[inline]
    pub fn arg(&self, index: usize) -> &[u8] {
        self.resolve(self.spans[index])
    }

    /// The arguments of all whole requests, end to end.
    #[inline]
    pub fn args(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.spans[..self.finished_spans()].iter().map(|&span| self.resolve(span))
    }

    /// The arguments that have an allocation of their own.
    #[inline]
    pub fn large(&self) -> &[Sds] {
        &self.large
    }

    /// Whether the buffers are no larger than ordinary traffic needs.
    pub fn is_lean(&self) -> bool {
        self.wire.capacity() + self.words.capacity() <= 4 * READ_BYTES_MAX
    }

    /// Drops the whole requests and keeps the unfinished one.
    pub fn discard_finished(&mut self) {
        let finished = std::mem::take(&mut self.progress.finished);
        if finished == 0 {
            return;
        }
        self.spans.drain(..self.finished_spans());
        self.wire.drain(..finished);
        let large_kept = self.spans.iter().filter(|span| matches!(span, Span::Large { .. })).count();
        let large_dropped = self.large.drain(..self.large.len() - large_kept).len();
        for span in &mut self.spans {
            match span {
                Span::Wire { start, .. } => *start -= finished as u32,
                Span::Large { index } => *index -= large_dropped as u32,
                Span::Word { .. } => unreachable!("an inline request is parsed all at once"),
            }
        }
        self.words.clear();
        self.ends.clear();
        self.progress.parsed -= finished;
    }

    #[inline(always)]
    fn resolve(&self, span: Span) -> &[u8] {
        match span {
            Span::Wire { start, len } => &self.wire[start as usize..start as usize + len as usize],
            Span::Word { start, len } => &self.words[start as usize..start as usize + len as usize],
            Span::Large { index } => &self.large[index as usize],
        }
    }

    #[inline]
    fn finished_spans(&self) -> usize {
        self.ends.last().map_or(0, |&end| end as usize)
    }

    #[inline(always)]
    fn parse_requests(&mut self, progress: &mut Progress, limits: Limits) -> Result<(), ProtocolError> {
        while progress.args_missing > 0 || self.start_request(progress)? {
            let awaited = parse_arguments(&self.wire, &mut self.spans, progress, limits)?;
            if progress.request_bytes().saturating_add(awaited.as_ref().map_or(0, Range::len))
                > limits.request_bytes_max
            {
                return Err(ProtocolError::RequestTooLong);
            }
            if progress.args_missing > 0 {
                if let Some(argument) = awaited.filter(|argument| argument.len() >= LARGE_BYTES_MIN) {
                    (progress.parsed, progress.large_bytes) =
                        (argument.start, progress.large_bytes + argument.len());
                    self.start_arriving(argument);
                }
                break;
            }
            self.ends.push(self.spans.len() as u32);
            progress.finish_request();
        }
        Ok(())
    }

    /// Reads on to the start of the next array's arguments, and says whether it has found one.
    /// Inline requests and empty ones are dealt with on the way.
    #[inline(always)]
    fn start_request(&mut self, progress: &mut Progress) -> Result<bool, ProtocolError> {
        loop {
            let header = match &self.wire[progress.parsed..] {
                [] => None,
                rest @ [b'*', ..] => parse_header(rest, Header::Count)?,
                _ => self.parse_inline(progress.parsed)?.map(|len| (0, len)),
            };
            let Some((count, len)) = header else { return Ok(false) };
            (progress.parsed, progress.args_missing) = (progress.parsed + len, count);
            if count > 0 {
                return Ok(true);
            }
            progress.finish_request();
        }
    }

    /// Returns the length of the line at `start`, if it has all arrived.
    #[inline(never)]
    fn parse_inline(&mut self, start: usize) -> Result<Option<usize>, ProtocolError> {
        let rest = &self.wire[start..];
        let Some(end) = memchr::memchr(b'\n', rest) else {
            return if rest.len() > LINE_BYTES_MAX { Err(ProtocolError::InlineTooLong) } else { Ok(None) };
        };
        let line = rest[..end].strip_suffix(b"\r").unwrap_or(&rest[..end]);
        let spans = &mut self.spans;
        let push =
            |word: Range<usize>| spans.push(Span::Word { start: word.start as u32, len: word.len() as u32 });
        for_each_word(line, &mut self.words, push).map_err(|_| ProtocolError::UnbalancedQuotes)?;
        if self.spans.len() > self.finished_spans() {
            self.ends.push(self.spans.len() as u32);
        }
        Ok(Some(end + 1))
    }

    /// Moves what has arrived of a large argument out of `wire`.
    #[cold]
    fn start_arriving(&mut self, argument: Range<usize>) {
        let arrived = &self.wire[argument.start..];
        let mut bytes = Vec::with_capacity(room_for(arrived.len(), argument.len()));
        bytes.extend_from_slice(arrived);
        self.wire.truncate(argument.start);
        self.arriving = Some(Arriving { bytes, len: argument.len() });
    }

    /// False if a large argument is still on its way.
    fn finish_arriving(&mut self) -> bool {
        let Some(Arriving { mut bytes, len }) = self.arriving.take_if(|it| it.bytes.len() >= it.len + 2)
        else {
            return self.arriving.is_none();
        };
        self.wire.extend_from_slice(&bytes[len + 2..]);
        bytes.truncate(len);
        bytes.shrink_to_fit();
        self.spans.push(Span::Large { index: self.large.len() as u32 });
        self.large.push(bytes.into());
        self.progress.args_missing -= 1;
        if self.progress.args_missing == 0 {
            self.ends.push(self.spans.len() as u32);
            self.progress.finish_request();
        }
        true
    }
}

/// Takes the arguments that are whole. Returns where the next will lie, if its length has arrived.
#[inline(always)]
fn parse_arguments(
    wire: &[u8],
    spans: &mut Vec<Span>,
    progress: &mut Progress,
    limits: Limits,
) -> Result<Option<Range<usize>>, ProtocolError> {
    while progress.args_missing > 0 {
        let Some((len, header_len)) = parse_header(&wire[progress.parsed..], Header::Length)? else { break };
        if len > limits.bulk_bytes_max {
            return Err(ProtocolError::BadLength);
        }
        let start = progress.parsed + header_len;
        if wire.len() - start < len + 2 {
            return Ok(Some(start..start + len));
        }
        spans.push(Span::Wire { start: start as u32, len: len as u32 });
        (progress.parsed, progress.args_missing) = (start + len + 2, progress.args_missing - 1);
    }
    Ok(None)
}

/// The bytes of requests that have these `counts` of arguments, of these `lens`.
pub fn encoded_len(counts: impl IntoIterator<Item = usize>, lens: impl Iterator<Item = usize>) -> usize {
    let header = |number: usize| number.max(1).ilog10() as usize + "*1\r\n".len();
    counts.into_iter().map(header).chain(lens.map(|len| header(len) + len + "\r\n".len())).sum()
}

/// What to allocate for an argument of `len` bytes: never out of proportion to what has `arrived`.
fn room_for(arrived: usize, len: usize) -> usize {
    (arrived * 64).max(4096).min(len + OVERREAD_BYTES)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Header {
    /// `*3\r\n`
    Count,
    /// `$5\r\n`
    Length,
}

/// The number in a header line and the length of the line, or `None` if it has not all arrived.
#[inline(always)]
fn parse_header(bytes: &[u8], header: Header) -> Result<Option<(usize, usize)>, ProtocolError> {
    let marker = if header == Header::Count { b'*' } else { b'$' };
    let digit = |byte: u8| usize::from(byte - b'0');
    match *bytes {
        [first, ones @ b'0'..=b'9', b'\r', _, ..] if first == marker => Ok(Some((digit(ones), 4))),
        [first, tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', _, ..] if first == marker => {
            Ok(Some((digit(tens) * 10 + digit(ones), 5)))
        }
        _ => parse_any_header(bytes, header),
    }
}

#[inline(never)]
fn parse_any_header(bytes: &[u8], header: Header) -> Result<Option<(usize, usize)>, ProtocolError> {
    let Some(end) = memchr::memchr(b'\r', bytes) else {
        return match header {
            _ if bytes.len() <= LINE_BYTES_MAX => Ok(None),
            Header::Count => Err(ProtocolError::CountTooLong),
            Header::Length => Err(ProtocolError::LengthTooLong),
        };
    };
    if bytes.len() < end + 2 {
        return Ok(None);
    }
    let number = bytes.get(1..end).and_then(parse_integer);
    let number = match header {
        // A count below one is an empty request.
        Header::Count => {
            number.and_then(|count| i32::try_from(count.max(0)).ok()).ok_or(ProtocolError::BadCount)? as usize
        }
        Header::Length if bytes[0] != b'$' => return Err(ProtocolError::NotBulk(bytes[0])),
        Header::Length => number.and_then(|len| usize::try_from(len).ok()).ok_or(ProtocolError::BadLength)?,
    };
    Ok(Some((number, end + 2)))
}

#[cfg(test)]
mod tests;
