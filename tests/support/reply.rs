use std::fmt;
use std::io::{self, BufRead, ErrorKind, Read};

/// One whole reply in RESP2 or RESP3, kept as its bytes. It is also a tree, parsed on demand:
/// `items` gives the replies inside an aggregate, and `bytes` the content of a leaf.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reply {
    pub raw: Vec<u8>,
}

impl Reply {
    pub fn read_from(input: &mut impl BufRead) -> io::Result<Self> {
        let mut raw = Vec::new();
        let mut values_left = 1;
        while values_left > 0 {
            values_left += read_value(input, &mut raw)?;
            values_left -= 1;
        }
        Ok(Self { raw })
    }

    /// The type byte, such as `+` or `*`.
    pub fn kind(&self) -> u8 {
        self.raw[0]
    }

    pub fn is_error(&self) -> bool {
        matches!(self.kind(), b'-' | b'!')
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.raw[..], b"$-1\r\n" | b"*-1\r\n" | b"_\r\n")
    }

    /// The content of a string, or the text of a status, an error or a number.
    pub fn bytes(&self) -> &[u8] {
        let (header, body) = self.split();
        let content = if body.is_empty() { &header[1..] } else { body };
        &content[..content.len() - 2]
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    #[track_caller]
    pub fn integer(&self) -> i64 {
        self.text().parse().unwrap_or_else(|_| panic!("{self} is not an integer"))
    }

    /// The items of an array, a set or a push; a map's keys and values in turn; nothing for a leaf.
    pub fn items(&self) -> Vec<Reply> {
        let mut items = Vec::new();
        let mut body = if matches!(self.kind(), b'*' | b'~' | b'>' | b'%') { self.split().1 } else { &[] };
        while !body.is_empty() {
            items.push(Self::read_from(&mut body).expect("a whole reply holds whole replies"));
        }
        items
    }

    /// The first line, and what follows it.
    pub fn split(&self) -> (&[u8], &[u8]) {
        self.raw.split_at(memchr::memchr(b'\n', &self.raw).expect("a reply has a line") + 1)
    }
}

/// Appends one leaf, or one aggregate's header, to `raw`. Returns how many values it announces.
fn read_value(input: &mut impl BufRead, raw: &mut Vec<u8>) -> io::Result<u64> {
    let start = raw.len();
    input.read_until(b'\n', raw)?;
    let (kind, text) = match &raw[start..] {
        [] => return Err(ErrorKind::UnexpectedEof.into()),
        [b'$' | b'*', b'-', b'1', b'\r', b'\n'] => return Ok(0),
        [b'+' | b'-' | b':' | b'_' | b',' | b'#' | b'(', .., b'\r', b'\n'] => return Ok(0),
        [kind, text @ .., b'\r', b'\n'] => (*kind, text),
        _ => return Err(malformed(raw)),
    };
    let length: u64 =
        str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| malformed(raw))?;
    match kind {
        b'*' | b'~' | b'>' => Ok(length),
        b'%' => Ok(2 * length),
        // Attributes belong to the value after them.
        b'|' => Ok(2 * length + 1),
        b'$' | b'=' | b'!' => {
            let received = input.take(length + 2).read_to_end(raw)? as u64;
            if received == length + 2 && raw.ends_with(b"\r\n") { Ok(0) } else { Err(malformed(raw)) }
        }
        _ => Err(malformed(raw)),
    }
}

fn malformed(raw: &[u8]) -> io::Error {
    let tail = &raw[raw.len().saturating_sub(200)..];
    io::Error::new(ErrorKind::InvalidData, format!("a malformed reply that ends {}", tail.escape_ascii()))
}

/// The raw bytes with Python's escapes, as transcripts hold them.
impl fmt::Display for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.raw.iter().try_for_each(|&byte| match byte {
            b'"' | b'\'' => write!(formatter, "{}", char::from(byte)),
            _ => write!(formatter, "{}", byte.escape_ascii()),
        })
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// Compares the raw bytes: `assert_eq!(client.call(&["PING"]), "+PONG\r\n")`.
impl PartialEq<&str> for Reply {
    fn eq(&self, raw: &&str) -> bool {
        self.raw == raw.as_bytes()
    }
}
