//! How one-word values are read and shown. The error texts are Redis's.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::io;
use std::num::IntErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::collections::parse_integer;

/// Why a value was not accepted.
pub(super) type Reason = Cow<'static, str>;

pub(super) const WRONG_WORD_COUNT: &str = "wrong number of arguments";

/// The largest C `int` and `long`, at which most of Redis's ranges end.
pub(super) const INT_MAX: i64 = i32::MAX as i64;
pub(super) const LONG_MAX: i64 = i64::MAX;

const UNITS: [(&str, u64); 8] = [
    ("", 1),
    ("b", 1),
    ("k", 1_000),
    ("kb", 1 << 10),
    ("m", 1_000_000),
    ("mb", 1 << 20),
    ("g", 1_000_000_000),
    ("gb", 1 << 30),
];

/// A way to spell values of type `T`.
pub(super) trait Syntax<T> {
    /// Unless this is set, `read` is given exactly one word.
    const IS_LIST: bool = false;

    /// `value` holds the setting's present value, which a few syntaxes build on.
    fn read(&self, words: &[&[u8]], value: &mut T) -> Result<(), Reason>;

    fn show(&self, value: &T) -> Vec<u8>;

    /// The values that it takes, in Markdown.
    fn describe(&self) -> String;
}

pub(super) struct YesNo;

impl Syntax<bool> for YesNo {
    fn read(&self, words: &[&[u8]], value: &mut bool) -> Result<(), Reason> {
        *value = lookup(&[("yes", true), ("no", false)], words[0]).ok_or("argument must be 'yes' or 'no'")?;
        Ok(())
    }

    fn show(&self, value: &bool) -> Vec<u8> {
        if *value { "yes" } else { "no" }.into()
    }

    fn describe(&self) -> String {
        "`yes`, `no`".into()
    }
}

/// An integer between two inclusive bounds.
pub(super) struct Integer(pub i64, pub i64);

impl<T: TryFrom<i128> + Display> Syntax<T> for Integer {
    fn read(&self, words: &[&[u8]], value: &mut T) -> Result<(), Reason> {
        let number = parse_integer(words[0]).ok_or("argument couldn't be parsed into an integer")?;
        *value = within(number.into(), self.0.into(), self.1.into())?;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        match *self {
            Self(min, _) if min == i32::MIN.into() => "integer".into(),
            Self(min, INT_MAX..) => format!("{min} or more"),
            Self(min, max) => format!("{min} to {max}"),
        }
    }
}

/// Any count, moved to the nearer bound if it lies outside them.
pub(super) struct Clamped(pub usize, pub usize);

impl Syntax<usize> for Clamped {
    fn read(&self, words: &[&[u8]], value: &mut usize) -> Result<(), Reason> {
        Integer(0, INT_MAX).read(words, value)?;
        *value = (*value).clamp(self.0, self.1);
        Ok(())
    }

    fn show(&self, value: &usize) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        format!("{} to {}", self.0, self.1)
    }
}

/// A number of bytes, with an optional unit, between two inclusive bounds.
pub(super) struct Size(pub u64, pub u64);

/// Where most sizes end.
pub(super) const SIZE_MAX: u64 = LONG_MAX as u64;

impl Syntax<usize> for Size {
    fn read(&self, words: &[&[u8]], value: &mut usize) -> Result<(), Reason> {
        let bytes = parse_size(words[0]).ok_or("argument must be a memory value")?;
        *value = within(bytes.into(), self.0.into(), self.1.into())?;
        Ok(())
    }

    fn show(&self, value: &usize) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        if self.0 == 0 { "size".into() } else { format!("size, {} or more", self.0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryShare {
    Bytes(usize),
    /// Of `maxmemory`.
    Percent(u8),
}

pub(super) struct SizeOrPercent;

impl Syntax<MemoryShare> for SizeOrPercent {
    fn read(&self, words: &[&[u8]], value: &mut MemoryShare) -> Result<(), Reason> {
        *value = match (parse_size(words[0]), words[0].strip_suffix(b"%").and_then(parse_integer)) {
            (Some(bytes), _) => MemoryShare::Bytes(within(bytes.into(), 0, SIZE_MAX.into())?),
            (_, Some(0)) => MemoryShare::Bytes(0),
            (_, Some(percent @ 1..=100)) => MemoryShare::Percent(percent as u8),
            (_, Some(101..)) => return Err("percentage argument must be less or equal to 100".into()),
            _ => return Err("argument must be a memory or percent value".into()),
        };
        Ok(())
    }

    fn show(&self, value: &MemoryShare) -> Vec<u8> {
        match value {
            MemoryShare::Bytes(bytes) => bytes.to_string().into(),
            MemoryShare::Percent(percent) => format!("{percent}%").into(),
        }
    }

    fn describe(&self) -> String {
        "size, or a percentage such as `10%`".into()
    }
}

/// Permission bits, in octal.
pub(super) struct FileMode;

impl Syntax<u32> for FileMode {
    fn read(&self, words: &[&[u8]], value: &mut u32) -> Result<(), Reason> {
        *value = match parse_loose_integer(words[0], 8) {
            Some(mode @ 0..=0o777) => mode as u32,
            Some(_) => return Err("argument must be between 0 and 777 inclusive".into()),
            None => return Err("argument couldn't be parsed as an octal number".into()),
        };
        Ok(())
    }

    fn show(&self, value: &u32) -> Vec<u8> {
        format!("{value:o}").into()
    }

    fn describe(&self) -> String {
        "0 to 777, in octal".into()
    }
}

/// A password. It is any bytes, and `Debug` does not print them.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub Vec<u8>);

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

/// A type that holds a word as it was given.
pub(super) trait Word: Sized {
    const NOUN: &str;

    fn from_word(word: &[u8]) -> Result<Self, Reason>;

    fn as_word(&self) -> &[u8];
}

impl Word for String {
    const NOUN: &str = "text";

    fn from_word(word: &[u8]) -> Result<Self, Reason> {
        Ok(str::from_utf8(word).or(Err("argument must be UTF-8 text"))?.into())
    }

    fn as_word(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl Word for PathBuf {
    const NOUN: &str = "path";

    fn from_word(word: &[u8]) -> Result<Self, Reason> {
        Ok(OsStr::from_bytes(word).into())
    }

    fn as_word(&self) -> &[u8] {
        self.as_os_str().as_bytes()
    }
}

impl Word for Secret {
    const NOUN: &str = "password";

    fn from_word(word: &[u8]) -> Result<Self, Reason> {
        Ok(Self(word.into()))
    }

    fn as_word(&self) -> &[u8] {
        &self.0
    }
}

/// The empty word means none.
impl<T: Word> Word for Option<T> {
    const NOUN: &str = T::NOUN;

    fn from_word(word: &[u8]) -> Result<Self, Reason> {
        (!word.is_empty()).then(|| T::from_word(word)).transpose()
    }

    fn as_word(&self) -> &[u8] {
        self.as_ref().map_or(b"", T::as_word)
    }
}

pub(super) struct Text;

impl<T: Word> Syntax<T> for Text {
    fn read(&self, words: &[&[u8]], value: &mut T) -> Result<(), Reason> {
        *value = T::from_word(words[0])?;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        value.as_word().into()
    }

    fn describe(&self) -> String {
        T::NOUN.into()
    }
}

/// A directory that exists, kept as an absolute path.
///
/// A relative one starts from the present value, as if the process had moved there. It never does
/// move, because other servers may share it.
pub(super) struct Directory;

impl Syntax<PathBuf> for Directory {
    fn read(&self, words: &[&[u8]], value: &mut PathBuf) -> Result<(), Reason> {
        if words[0].is_empty() {
            return Err(system_reason(&rustix::io::Errno::NOENT.into()));
        }
        // Looking up `.` in it proves that it is a directory, and one that may be entered.
        let path = value.join(OsStr::from_bytes(words[0])).join(".");
        *value = path.metadata().and_then(|_| path.canonicalize()).map_err(|error| system_reason(&error))?;
        Ok(())
    }

    fn show(&self, value: &PathBuf) -> Vec<u8> {
        value.as_word().into()
    }

    fn describe(&self) -> String {
        "directory".into()
    }
}

/// The system's own words for an error, without the number that Rust adds.
pub(super) fn system_reason(error: &io::Error) -> Reason {
    let mut text = error.to_string();
    text.truncate(text.find(" (os error").unwrap_or(text.len()));
    text.into()
}

/// The value that `word` names, in any case.
pub(super) fn lookup<T: Copy>(names: &[(&str, T)], word: &[u8]) -> Option<T> {
    names.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(word)).map(|&(_, value)| value)
}

/// Digits and a unit. As in Redis, no digits mean zero; too many saturate.
pub fn parse_size(word: &[u8]) -> Option<u64> {
    let (digits, unit) = word.split_at(word.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let count =
        digits.iter().fold(0u64, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
    Some(count.saturating_mul(lookup(&UNITS, unit)?))
}

/// An integer where Redis allows a plus sign and leading zeros, and reads an empty word as zero.
pub(super) fn parse_loose_integer(word: &[u8], radix: u32) -> Option<i64> {
    match i64::from_str_radix(str::from_utf8(word).ok()?, radix) {
        Ok(number) => Some(number),
        Err(error) => (*error.kind() == IntErrorKind::Empty).then_some(0),
    }
}

fn within<T: TryFrom<i128>>(number: i128, min: i128, max: i128) -> Result<T, Reason> {
    let value = T::try_from(number).ok().filter(|_| (min..=max).contains(&number));
    value.ok_or_else(|| format!("argument must be between {min} and {max} inclusive").into())
}
