//! The quoting rules of inline commands and configuration lines.
//!
//! Spaces separate words. Double quotes allow `\n`, `\r`, `\t`, `\b`, `\a`, `\xHH`, and a backslash
//! before any other byte; single quotes allow only `\'`. A quote may open in the middle of a word,
//! but must close at its end. A NUL ends the line.

use std::ops::Range;

/// Each escape letter, with the byte that it stands for.
const ESCAPES: [(u8, u8); 5] = [(b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'b', 0x08), (b'a', 0x07)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unbalanced quotes")]
pub struct UnbalancedQuotes;

pub fn split_words(line: &[u8]) -> Result<Vec<Vec<u8>>, UnbalancedQuotes> {
    let (mut scratch, mut ranges) = (Vec::new(), Vec::new());
    for_each_word(line, &mut scratch, |range| ranges.push(range))?;
    Ok(ranges.into_iter().map(|range| scratch[range].to_vec()).collect())
}

/// Appends each word, unquoted, to `scratch`, and reports its place there.
///
/// The words before a fault are reported too.
pub fn for_each_word(
    line: &[u8],
    scratch: &mut Vec<u8>,
    mut report: impl FnMut(Range<usize>),
) -> Result<(), UnbalancedQuotes> {
    let mut rest = &line[..memchr::memchr(0, line).unwrap_or(line.len())];
    while let Some(blanks) = rest.iter().position(|&byte| !is_space(byte)) {
        let start = scratch.len();
        rest = take_word(&rest[blanks..], scratch)?;
        report(start..scratch.len());
    }
    Ok(())
}

/// `bytes` as one double-quoted word of printable ASCII, as redis-cli shows a string.
pub fn quote(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() + 2);
    text.push('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b' '..=b'~' => text.push(byte.into()),
            _ => match ESCAPES.iter().find(|(_, meaning)| *meaning == byte) {
                Some(&(letter, _)) => text.extend(['\\', letter.into()]),
                None => text.extend(byte.escape_ascii().map(char::from)),
            },
        }
    }
    text.push('"');
    text
}

/// C's `isspace`, which unlike Rust's test includes the vertical tab.
pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Moves the first word of `text` to `word`, and returns what follows it.
fn take_word<'a>(text: &'a [u8], word: &mut Vec<u8>) -> Result<&'a [u8], UnbalancedQuotes> {
    let ends_plain_text = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'\'');
    let (plain, rest) = text.split_at(text.iter().position(ends_plain_text).unwrap_or(text.len()));
    word.extend_from_slice(plain);
    let &[quote @ (b'"' | b'\''), ref quoted @ ..] = rest else { return Ok(rest) };
    let mut rest = quoted;
    while rest.first() != Some(&quote) {
        let (byte, length) = unescape(rest, quote).ok_or(UnbalancedQuotes)?;
        word.push(byte);
        rest = &rest[length..];
    }
    if rest.get(1).is_none_or(|&next| is_space(next)) { Ok(&rest[1..]) } else { Err(UnbalancedQuotes) }
}

/// The first byte that quoted `text` stands for, and the length of its spelling.
fn unescape(text: &[u8], quote: u8) -> Option<(u8, usize)> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    match (quote, text) {
        (b'"', [b'\\', b'x', high, low, ..]) if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
            Some(((hex(high)? * 16 + hex(low)?) as u8, 4))
        }
        (b'"', [b'\\', next, ..]) => {
            Some((ESCAPES.iter().find(|(letter, _)| letter == next).map_or(*next, |escape| escape.1), 2))
        }
        (b'\'', [b'\\', b'\'', ..]) => Some((b'\'', 2)),
        _ => Some((*text.first()?, 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_split_as_in_redis() {
        let cases: [(&str, &[&str]); 9] = [
            (" \t\x0b\r\n", &[]),
            ("  set\ta  b\r\n", &["set", "a", "b"]),
            (r#""" '' a"b c""#, &["", "", "ab c"]),
            (r#""\x41\x4g\n\q\"\\""#, &["Ax4g\nq\"\\"]),
            (r"'it\'s \n' a\n", &[r"it's \n", r"a\n"]),
            (r#"'"' "'""#, &["\"", "'"]),
            ("a\x0bb \x0cc", &["a\x0bb", "c"]),
            ("'a'\x0bb", &["a", "b"]),
            ("a\0 b", &["a"]),
        ];
        for (line, words) in cases {
            let words = words.iter().map(|word| word.as_bytes().to_vec()).collect();
            assert_eq!(split_words(line.as_bytes()), Ok(words), "{line:?}");
        }
    }

    #[test]
    fn quotes_must_close_at_the_end_of_a_word() {
        for line in ["\"", "a 'b", "\"a\"b", "'a''b'", "\"a\\\"", "\"a\\", "'a\\'", "\"a\0\""] {
            assert_eq!(split_words(line.as_bytes()), Err(UnbalancedQuotes), "{line:?}");
        }
    }

    #[test]
    fn ranges_follow_what_the_scratch_already_holds() {
        let (mut scratch, mut ranges) = (b"old".to_vec(), Vec::new());
        for_each_word(b"a 'b c'", &mut scratch, |range| ranges.push(range)).unwrap();
        assert_eq!((&scratch[..], &ranges[..]), (&b"oldab c"[..], &[3..4, 4..7][..]));
    }

    #[test]
    fn quoting_is_the_inverse_of_splitting() {
        assert_eq!(quote(b"a '\"\\\n\x07\x00\xff"), r#""a '\"\\\n\a\x00\xff""#);
        let every_byte = Vec::from_iter(0..=255);
        assert_eq!(split_words(quote(&every_byte).as_bytes()), Ok(vec![every_byte]));
    }
}
