//! The regular expressions of `ARGREP`: POSIX's extended syntax over bytes, with the usual escapes.
//!
//! The `regex` crate matches them in linear time. Its syntax differs in the corners (a backslash in
//! brackets, a stray parenthesis, `{,n}`), and its errors differ throughout, so a pattern is rewritten
//! for it here, with every literal byte spelled in hexadecimal.

use regex::bytes::{Regex, RegexBuilder};

use crate::engine::Error;

const REPEATS_MAX: u32 = 255;

const CLASSES: [&str; 12] = [
    "alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper",
    "xdigit",
];

const NO_BYTE: &str = r"[^\x00-\xff]";

macro_rules! invalid {
    ($reason:literal) => {
        Error::new(concat!("ERR invalid regular expression: ", $reason))
    };
}

const EMPTY: Error = Error::new("ERR regular expression is empty");
const BACK_REFERENCE: Error = Error::new("ERR regular expression backreferences are not supported");
const BAD_BACK_REFERENCE: Error = invalid!("Invalid back reference");
const MALFORMED: Error = invalid!("Invalid regexp");
const TOO_LARGE: Error = invalid!("Out of memory");
const OPEN_GROUP: Error = invalid!("Missing ')'");
const OPEN_BRACKET: Error = invalid!("Missing ']'");
const OPEN_BRACE: Error = invalid!("Missing '}'");
const BAD_BOUNDS: Error = invalid!("Invalid contents of {}");
const TOO_MANY_REPEATS: Error = invalid!("Maximum repetition in {} larger than 255");
const DOUBLE_REPEAT: Error = invalid!("Invalid use of repetition operators");
const BAD_RANGE: Error = invalid!("Invalid character range");
const UNKNOWN_CLASS: Error = invalid!("Unknown character class name");
const COLLATING_ELEMENT: Error = invalid!("Unknown collating element");
const TRAILING_BACKSLASH: Error = invalid!("Trailing backslash");

/// Refuses a pattern that would compile to more than `bytes_max`.
pub fn compile(pattern: &[u8], ignores_case: bool, bytes_max: usize) -> Result<Regex, Error> {
    if pattern.is_empty() {
        return Err(EMPTY);
    }
    let rewritten = Rewriter { rest: pattern, ..Rewriter::default() }.run()?;
    let mut builder = RegexBuilder::new(&rewritten);
    builder.unicode(false).dot_matches_new_line(true).case_insensitive(ignores_case);
    builder.size_limit(bytes_max).dfa_size_limit(bytes_max).build().map_err(|_| TOO_LARGE)
}

#[derive(Default)]
struct Rewriter<'a> {
    rest: &'a [u8],
    output: String,
    open_groups: usize,
    captures: u8,
    highest_back_reference: Option<u8>,
}

impl<'a> Rewriter<'a> {
    fn run(mut self) -> Result<String, Error> {
        while let Some(&byte) = self.rest.split_off_first() {
            match byte {
                b'(' => self.open_group()?,
                b')' if self.open_groups > 0 => {
                    self.open_groups -= 1;
                    self.output.push(')');
                }
                b'[' => self.bracket()?,
                b'\\' => self.escape()?,
                b'*' | b'+' | b'?' | b'{' => self.repeat(byte)?,
                b'.' | b'^' | b'$' | b'|' => self.output.push(byte.into()),
                _ => self.literal(byte),
            }
        }
        match self.highest_back_reference {
            _ if self.open_groups > 0 => Err(OPEN_GROUP),
            Some(group) if group > self.captures => Err(BAD_BACK_REFERENCE),
            Some(_) => Err(BACK_REFERENCE),
            None => Ok(self.output),
        }
    }

    fn literal(&mut self, byte: u8) {
        self.output += &format!(r"\x{byte:02x}");
    }

    fn skip(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// What comes before `end`, which is skipped too.
    fn until(&mut self, end: &[u8]) -> Option<&'a [u8]> {
        let taken = self.rest.split_off(..memchr::memmem::find(self.rest, end)?);
        self.skip(end);
        taken
    }

    fn take_while(&mut self, most: usize, wanted: impl Fn(&u8) -> bool) -> &'a str {
        let len = self.rest.iter().take(most).take_while(|byte| wanted(byte)).count();
        self.rest.split_off(..len).and_then(|ascii| str::from_utf8(ascii).ok()).unwrap_or_default()
    }

    /// A plain group, a comment, or options that hold within a group or from here on.
    fn open_group(&mut self) -> Result<(), Error> {
        let mut flags = String::new();
        if self.skip(b"?#") {
            return self.until(b")").map(drop).ok_or(MALFORMED);
        } else if self.skip(b"?") {
            let given = self.take_while(usize::MAX, |byte| b"inrU-".contains(byte));
            let (on, off) = given.split_once('-').unwrap_or((given, ""));
            for (letter, if_on, if_off) in [('i', "(?i)", "(?-i)"), ('n', "(?m-s)", "(?s-m)")] {
                flags += if off.contains(letter) {
                    if_off
                } else if on.contains(letter) {
                    if_on
                } else {
                    ""
                };
            }
            if self.skip(b")") {
                self.output += &flags;
                return Ok(());
            } else if !self.skip(b":") {
                return Err(MALFORMED);
            }
        } else {
            self.captures = self.captures.saturating_add(1);
        }
        self.open_groups += 1;
        self.output.extend(["(?:", &flags]);
        Ok(())
    }

    fn repeat(&mut self, operator: u8) -> Result<(), Error> {
        let is_after_flags =
            ["(?i)", "(?-i)", "(?m-s)", "(?s-m)"].iter().any(|flags| self.output.ends_with(flags));
        if self.output.is_empty() || self.output.ends_with(['|', ':']) || is_after_flags {
            self.output += "(?:)";
        }
        let (least, most) = match operator {
            b'*' => (0, None),
            b'+' => (1, None),
            b'?' => (0, Some(1)),
            _ => self.bounds()?,
        };
        self.output += &format!("{{{least},{}}}", most.map_or(String::new(), |most| most.to_string()));
        // Whether a repeat is lazy changes what matches, but not whether anything does.
        if !self.skip(b"?") && matches!(self.rest, [b'*' | b'+', ..]) { Err(DOUBLE_REPEAT) } else { Ok(()) }
    }

    fn bounds(&mut self) -> Result<(u32, Option<u32>), Error> {
        let number = |digits: &str| (!digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX));
        let least = number(self.take_while(usize::MAX, u8::is_ascii_digit));
        let has_comma = self.skip(b",");
        let most = if has_comma { number(self.take_while(usize::MAX, u8::is_ascii_digit)) } else { least };
        if most.is_some() && least > most {
            Err(BAD_BOUNDS)
        } else if least.max(most) > Some(REPEATS_MAX) {
            Err(TOO_MANY_REPEATS)
        } else if self.rest.is_empty() {
            Err(OPEN_BRACE)
        } else if !self.skip(b"}") || least.is_none() && !has_comma {
            Err(BAD_BOUNDS)
        } else {
            Ok((least.unwrap_or(0), most))
        }
    }

    fn bracket(&mut self) -> Result<(), Error> {
        let opening = if self.skip(b"^") { "[^" } else { "[" };
        self.output += opening;
        let whole = self.rest.len();
        loop {
            let is_first = self.rest.len() == whole;
            self.rest = match *self.rest {
                [] => return Err(OPEN_BRACKET),
                [b']', ref rest @ ..] if !is_first => {
                    self.rest = rest;
                    self.output.push(']');
                    return Ok(());
                }
                [low, b'-', high, ..] if high != b']' && low > high => return Err(BAD_RANGE),
                [low, b'-', high, ref rest @ ..] if high != b']' => {
                    self.output += &format!(r"\x{low:02x}-\x{high:02x}");
                    rest
                }
                [b'[', b'.' | b'=', ..] => return Err(COLLATING_ELEMENT),
                [b'[', b':', ref rest @ ..] => {
                    let is_named = |name: &&str| {
                        rest.strip_prefix(name.as_bytes()).is_some_and(|end| end.starts_with(b":]"))
                    };
                    let name = CLASSES.into_iter().find(is_named).ok_or(UNKNOWN_CLASS)?;
                    self.output += &format!("[:{name}:]");
                    &rest[name.len() + 2..]
                }
                [b'-', next, ..] if next != b']' && !is_first => return Err(BAD_RANGE),
                [byte, ref rest @ ..] => {
                    self.literal(byte);
                    rest
                }
            };
        }
    }

    fn escape(&mut self) -> Result<(), Error> {
        match *self.rest.split_off_first().ok_or(TRAILING_BACKSLASH)? {
            digit @ b'0'..=b'9' => {
                self.highest_back_reference = self.highest_back_reference.max(Some(digit - b'0'));
            }
            letter if b"dDsSwWB<>afnrt".contains(&letter) => self.output.extend(['\\', letter.into()]),
            // In Redis both ends of the text are boundaries, with or without a word there.
            b'b' => self.output += r"(?:\b|\A|\z)",
            b'e' => self.literal(0x1b),
            b'x' => self.hexadecimal()?,
            b'Q' => {
                let quoted = self.until(br"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                quoted.iter().for_each(|&byte| self.literal(byte));
            }
            other => self.literal(other),
        }
        Ok(())
    }

    fn hexadecimal(&mut self) -> Result<(), Error> {
        let is_braced = self.skip(b"{");
        let digits = self.take_while(if is_braced { usize::MAX } else { 2 }, u8::is_ascii_hexdigit);
        if is_braced && !self.skip(b"}") {
            return Err(OPEN_BRACE);
        }
        match u8::from_str_radix(&format!("0{digits}"), 16) {
            Ok(byte) => self.literal(byte),
            Err(_) => self.output += NO_BYTE,
        }
        Ok(())
    }
}
