//! Bytes as text: redis-cli's quoting for commands, and Python's escapes for raw bytes.

/// Splits a command line into its arguments. `None` if a quote is left open or an escape is unknown.
pub fn split(line: &str) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut rest = line.as_bytes().trim_ascii_start();
    while !rest.is_empty() {
        words.push(take_word(&mut rest)?);
        rest = rest.trim_ascii_start();
    }
    Some(words)
}

/// The inverse of `split`.
pub fn join(words: &[Vec<u8>]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !br#""'\"#.contains(byte);
    let quote = |word: &Vec<u8>| match word.escape_ascii() {
        text if !word.is_empty() && word.iter().all(is_plain) => text.to_string(),
        text => format!("\"{text}\""),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn take_word(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut word = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b' ' | b'\t' => break,
            b'"' | b'\'' => take_quoted(rest, byte, &mut word)?,
            _ => word.push(byte),
        }
    }
    Some(word)
}

fn take_quoted(rest: &mut &[u8], quote: u8, word: &mut Vec<u8>) -> Option<()> {
    loop {
        match *rest.split_off_first()? {
            byte if byte == quote => return Some(()),
            b'\\' if quote == b'"' || rest.first() == Some(&quote) => word.push(take_escape(rest)?),
            byte => word.push(byte),
        }
    }
}

/// `None` if an escape is unknown.
pub fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut rest = text.as_bytes();
    while let Some(&byte) = rest.split_off_first() {
        bytes.push(if byte == b'\\' { take_escape(&mut rest)? } else { byte });
    }
    Some(bytes)
}

/// The byte that the text after a backslash stands for.
fn take_escape(rest: &mut &[u8]) -> Option<u8> {
    match *rest.split_off_first()? {
        b'r' => Some(b'\r'),
        b'n' => Some(b'\n'),
        b't' => Some(b'\t'),
        b'a' => Some(0x07),
        b'b' => Some(0x08),
        b'x' => u8::from_str_radix(str::from_utf8(rest.split_off(..2)?).ok()?, 16).ok(),
        byte @ (b'\\' | b'"' | b'\'') => Some(byte),
        _ => None,
    }
}

#[test]
fn commands_split_as_in_redis_cli() {
    let words = split(r#" SET  "a b\x00\"" 'c\*\'' "" d\n"#).unwrap();
    assert_eq!(words, [&b"SET"[..], b"a b\0\"", br"c\*'", b"", br"d\n"]);
    assert_eq!(split(&join(&words)), Some(words));
    assert_eq!(split("GET \"open"), None);
}
