//! Values of several words. The error texts are Redis's.

use std::fmt::{self, Display};

use super::syntax::{Reason, Syntax, WRONG_WORD_COUNT, Word, parse_loose_integer, parse_size};
use crate::resp::parse_float;

const BIND_ADDRESSES_MAX: usize = 16;

/// A value that is read from any number of words.
pub(super) trait List: Sized {
    /// Its form, in Markdown.
    const FORM: &str;

    fn read(&mut self, words: &[&[u8]]) -> Result<(), Reason>;

    fn show(&self) -> String;
}

pub(super) struct Words;

impl<T: List> Syntax<T> for Words {
    const IS_LIST: bool = true;

    fn read(&self, words: &[&[u8]], value: &mut T) -> Result<(), Reason> {
        // `""` is how a file spells an empty list.
        value.read(if words == [b""] { &[] } else { words })
    }

    fn show(&self, value: &T) -> Vec<u8> {
        value.show().into()
    }

    fn describe(&self) -> String {
        T::FORM.into()
    }
}

fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(" ")
}

fn parse_number<T: TryFrom<i64>>(word: &[u8]) -> Option<T> {
    parse_loose_integer(word, 10)?.try_into().ok()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress {
    /// An address or a name; `*` is every IPv4 address, and `::*` every IPv6 one.
    pub host: String,
    /// Start-up goes on if the machine lacks this address.
    pub optional: bool,
}

impl BindAddress {
    pub fn new(word: &str) -> Self {
        Self { host: word.strip_prefix('-').unwrap_or(word).into(), optional: word.starts_with('-') }
    }
}

impl Display for BindAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", if self.optional { "-" } else { "" }, self.host)
    }
}

impl List for Vec<BindAddress> {
    const FORM: &str = "up to 16 addresses";

    fn read(&mut self, words: &[&[u8]]) -> Result<(), Reason> {
        if words.len() > BIND_ADDRESSES_MAX {
            return Err("Too many bind addresses specified.".into());
        }
        let address = |word: &&[u8]| String::from_word(word).map(|word| BindAddress::new(&word));
        *self = words.iter().map(address).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn show(&self) -> String {
        join(self)
    }
}

/// A snapshot is due once this long has passed and this many changes are unsaved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavePoint {
    pub seconds: u64,
    pub changes: u64,
}

impl SavePoint {
    pub const DEFAULTS: [Self; 3] = [
        Self { seconds: 3600, changes: 1 },
        Self { seconds: 300, changes: 100 },
        Self { seconds: 60, changes: 10_000 },
    ];
}

impl List for Vec<SavePoint> {
    const FORM: &str = "pairs of `seconds changes`";

    fn read(&mut self, words: &[&[u8]]) -> Result<(), Reason> {
        let point = |pair: &[&[u8]]| {
            let seconds = parse_number(pair[0]).filter(|&seconds| seconds > 0)?;
            Some(SavePoint { seconds, changes: parse_number(pair.get(1)?)? })
        };
        *self = words.chunks(2).map(point).collect::<Option<_>>().ok_or("Invalid save parameters")?;
        Ok(())
    }

    fn show(&self) -> String {
        join(self.iter().flat_map(|point| [point.seconds, point.changes]))
    }
}

/// A client is dropped once its unsent replies reach `hard` bytes, or stay past `soft` for
/// `soft_seconds`. A size of zero is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputLimit {
    pub hard: usize,
    pub soft: usize,
    pub soft_seconds: u64,
}

impl OutputLimit {
    fn parse([hard, soft, seconds]: [&[u8]; 3]) -> Option<Self> {
        let size = |word| parse_size(word)?.try_into().ok();
        Some(Self { hard: size(hard)?, soft: size(soft)?, soft_seconds: parse_number(seconds)? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputLimits {
    pub normal: OutputLimit,
    pub replica: OutputLimit,
    pub pubsub: OutputLimit,
}

impl Default for OutputLimits {
    fn default() -> Self {
        Self {
            normal: OutputLimit { hard: 0, soft: 0, soft_seconds: 0 },
            replica: OutputLimit { hard: 256 << 20, soft: 64 << 20, soft_seconds: 60 },
            pubsub: OutputLimit { hard: 32 << 20, soft: 8 << 20, soft_seconds: 60 },
        }
    }
}

impl List for OutputLimits {
    const FORM: &str = "groups of `class hard soft seconds`";

    /// A class that is not named keeps its limit.
    fn read(&mut self, words: &[&[u8]]) -> Result<(), Reason> {
        let fault = |what| format!("{what} in buffer limit configuration.");
        let (groups, []) = words.as_chunks::<4>() else {
            return Err(fault("Wrong number of arguments").into());
        };
        for &[class, ref numbers @ ..] in groups {
            let limit = match &class.to_ascii_lowercase()[..] {
                b"normal" => &mut self.normal,
                b"replica" | b"slave" => &mut self.replica,
                b"pubsub" => &mut self.pubsub,
                _ => return Err(fault("Invalid client class specified").into()),
            };
            *limit = OutputLimit::parse(*numbers)
                .ok_or_else(|| fault("Error in hard, soft or soft_seconds setting"))?;
        }
        Ok(())
    }

    fn show(&self) -> String {
        let classes = [("normal", self.normal), ("slave", self.replica), ("pubsub", self.pubsub)];
        join(
            classes.map(|(class, limit)| {
                format!("{class} {} {} {}", limit.hard, limit.soft, limit.soft_seconds)
            }),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrimaryAddress {
    pub host: String,
    pub port: u16,
}

impl Display for PrimaryAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

impl List for Option<PrimaryAddress> {
    const FORM: &str = "`host port`, or `no one`";

    fn read(&mut self, words: &[&[u8]]) -> Result<(), Reason> {
        *self = match words {
            [no, one] if no.eq_ignore_ascii_case(b"no") && one.eq_ignore_ascii_case(b"one") => None,
            [host, port] => {
                let port = parse_number(port).ok_or("Invalid master port")?;
                Some(PrimaryAddress { host: String::from_word(host)?, port })
            }
            _ => return Err(WRONG_WORD_COUNT.into()),
        };
        Ok(())
    }

    fn show(&self) -> String {
        join(self.iter().map(|primary| format!("{} {}", primary.host, primary.port)))
    }
}

/// The out-of-memory scores of a primary, a replica and a child process.
impl List for [i16; 3] {
    const FORM: &str = "three numbers, -2000 to 2000";

    fn read(&mut self, words: &[&[u8]]) -> Result<(), Reason> {
        if words.len() != self.len() {
            return Err(WRONG_WORD_COUNT.into());
        }
        for (score, word) in self.iter_mut().zip(words) {
            *score = parse_number(word)
                .filter(|score| (-2000..=2000).contains(score))
                .ok_or("Invalid oom-score-adj-values, elements must be between -2000 and 2000.")?;
        }
        Ok(())
    }

    fn show(&self) -> String {
        join(self)
    }
}

/// Percentiles.
impl List for Vec<f64> {
    const FORM: &str = "numbers, 0 to 100";

    fn read(&mut self, words: &[&[u8]]) -> Result<(), Reason> {
        let percentile = |word: &&[u8]| match parse_float(word) {
            Some(percentile @ 0.0..=100.0) => Ok(percentile),
            Some(_) => Err("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"),
            None => Err("Invalid latency-tracking-info-percentiles parameters"),
        };
        *self = words.iter().map(percentile).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn show(&self) -> String {
        join(
            self.iter()
                .map(|value| format!("{value:.6}").trim_end_matches('0').trim_end_matches('.').to_owned()),
        )
    }
}
