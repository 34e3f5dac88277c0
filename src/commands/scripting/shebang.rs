//! The first line of a script or a library. The code keeps its line break, so that lines count the same.

use crate::engine::Error;
use crate::resp::split_words;
use crate::script::{BAD_NAME, Flags, is_valid_name};

/// A script's flags, if it has a shebang, and its code.
pub fn of_script(body: &[u8]) -> Result<(Option<Flags>, &[u8]), Error> {
    if !body.starts_with(b"#!") {
        return Ok((None, body));
    }
    let (line, code) = first_line(body).ok_or(Error::new("ERR Invalid script shebang"))?;
    let words = split_words(line).map_err(|_| Error::new("ERR Invalid engine in script shebang"))?;
    if words[0] != b"#!lua" {
        return Err(Error::quoting("ERR Unexpected engine in script shebang: ", &words[0], ""));
    }
    let mut flags = Flags::empty();
    for word in &words[1..] {
        let names = word
            .strip_prefix(b"flags=")
            .ok_or_else(|| Error::quoting("ERR Unknown lua shebang option: ", word, ""))?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            flags |= Flags::named(name)
                .ok_or_else(|| Error::quoting("ERR Unexpected flag in script shebang: ", name, ""))?;
        }
    }
    Ok((Some(flags), code))
}

/// A library's name and its code.
pub fn of_library(source: &[u8]) -> Result<(Box<[u8]>, &[u8]), Error> {
    const INVALID: Error = Error::new("ERR Invalid library metadata");
    if !source.starts_with(b"#!") {
        return Err(Error::new("ERR Missing library metadata"));
    }
    let (line, code) = first_line(source).ok_or(INVALID)?;
    let (words, mut name) = (split_words(line).map_err(|_| INVALID)?, None);
    for word in &words[1..] {
        let option = word.split_at_checked(5).filter(|(key, _)| key.eq_ignore_ascii_case(b"name="));
        let (_, value) =
            option.ok_or_else(|| Error::quoting("ERR Invalid metadata value given: ", word, ""))?;
        if name.replace(value).is_some() {
            return Err(Error::new("ERR Invalid metadata value, name argument was given multiple times"));
        }
    }
    match (name, &words[0][2..]) {
        (None, _) => Err(Error::new("ERR Library name was not given")),
        (Some(name), _) if !is_valid_name(name) => Err(format!("ERR {BAD_NAME}").into()),
        (Some(name), engine) if engine.eq_ignore_ascii_case(b"lua") => Ok((name.into(), code)),
        (_, engine) => Err(Error::quoting("ERR Engine '", engine, "' not found")),
    }
}

fn first_line(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', text).map(|end| text.split_at(end))
}
