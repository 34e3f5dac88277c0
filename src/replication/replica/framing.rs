//! Finding where lines and snapshots end in what a primary sends.

use super::Break;

const LINE_BYTES_MAX: usize = 4096;
const MARK_BYTES: usize = 40;

/// Takes the next line that is not empty out of `inbox`, if all of it has arrived.
pub fn take_line(inbox: &mut Vec<u8>) -> Result<Option<String>, Break> {
    inbox.drain(..inbox.len() - inbox.trim_ascii_start().len());
    match memchr::memchr(b'\n', inbox) {
        Some(end) => {
            Ok(Some(String::from_utf8_lossy(inbox.drain(..=end).as_slice().trim_ascii_end()).into()))
        }
        None if inbox.len() > LINE_BYTES_MAX => {
            Err(Break::Lost("it has sent a line that does not end".into()))
        }
        None => Ok(None),
    }
}

/// How the end of a snapshot is known.
pub enum Frame {
    /// So many more bytes.
    Length(u64),
    Mark([u8; MARK_BYTES]),
}

impl Frame {
    pub fn parse(header: &str) -> Result<Self, Break> {
        let frame = match header.strip_prefix("$EOF:") {
            Some(mark) => mark.as_bytes().try_into().ok().map(Self::Mark),
            None => header.strip_prefix('$').and_then(|len| len.parse().ok()).map(Self::Length),
        };
        frame.ok_or_else(|| Break::Lost(format!("it has sent no snapshot, but {header}")))
    }

    /// Takes out of `inbox` all that is sure to be of the snapshot, and says whether that is the last.
    pub fn cut(&mut self, inbox: &mut Vec<u8>) -> (Vec<u8>, bool) {
        let (len, skipped, is_last) = match self {
            Self::Length(left) => {
                let len = (*left).min(inbox.len() as u64);
                *left -= len;
                (len as usize, 0, *left == 0)
            }
            Self::Mark(mark) => match memchr::memmem::find(inbox, mark) {
                Some(len) => (len, MARK_BYTES, true),
                None => (inbox.len().saturating_sub(MARK_BYTES - 1), 0, false),
            },
        };
        let rest = inbox[len + skipped..].to_vec();
        inbox.truncate(len);
        (std::mem::replace(inbox, rest), is_last)
    }
}
