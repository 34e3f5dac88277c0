//! The text of a transcript, parsed into cases and steps. docs/development.md describes it.

use fancy_regex::Regex;

use crate::order::Unordered;
use crate::quoting;
use crate::support::{Reply, encode};

/// Commands that read or change state which `FLUSHALL` does not reset.
const SERVER_WIDE: &str = "acl client config debug function hotkeys info latency memory monitor replicaof script shutdown slaveof slowlog";

pub struct Case<'a> {
    pub title: &'a str,
    pub lines: Vec<Line<'a>>,
}

pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    pub step: Step<'a>,
}

pub enum Step<'a> {
    /// `>`, `>>`, `>&` and `>>&`.
    Send(Request),
    /// `<`, `<*`, `<%`, `<~` and `<!`.
    Expect(Expected),
    /// `>!`: the client closes its connection.
    HangUp,
    /// `@ name`: the lines that follow belong to this connection.
    Switch(&'a str),
    /// `? field:value`: wait until `INFO` says so.
    Await { field: &'a str, value: &'a str },
}

pub struct Request {
    pub bytes: Vec<u8>,
    /// Sent as written, so it may hold any number of commands.
    pub is_raw: bool,
    pub is_answered_later: bool,
}

pub enum Expected {
    /// An empty `raw` matches nothing: it is a blank for the recorder to fill.
    Bytes {
        raw: Vec<u8>,
        order: Option<Unordered>,
    },
    Pattern(Box<Regex>),
    Closed,
}

/// An error gives the line's number and the reason.
pub fn parse(text: &str) -> Result<Vec<Case<'_>>, (usize, String)> {
    let mut cases: Vec<Case> = Vec::new();
    for (number, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
        if let Some(title) = text.strip_prefix("# ") {
            cases.push(Case { title, lines: Vec::new() });
        } else if let Some(case) = cases.last_mut() {
            let step = Step::parse(text).map_err(|reason| (number, reason))?;
            case.lines.push(Line { number, text, step });
        } else if text.starts_with(['>', '<']) {
            return Err((number, "a case starts with \"# title\"".into()));
        }
    }
    Ok(cases)
}

impl Case<'_> {
    pub fn needs_own_server(&self) -> bool {
        self.lines.iter().any(|line| match &line.step {
            Step::Send(request) => (request.bytes.split(|byte| !byte.is_ascii_alphabetic()))
                .any(|word| SERVER_WIDE.split(' ').any(|name| word.eq_ignore_ascii_case(name.as_bytes()))),
            Step::Await { .. } => true,
            Step::Expect(_) | Step::HangUp | Step::Switch(_) => false,
        })
    }
}

impl<'a> Step<'a> {
    fn parse(line: &'a str) -> Result<Self, String> {
        let (marker, rest) = line.split_once(' ').unwrap_or((line, ""));
        let unescaped = || quoting::unescape(rest).ok_or("unknown escape");
        let send =
            |bytes, is_raw| Self::Send(Request { bytes, is_raw, is_answered_later: marker.ends_with('&') });
        let expect = |order| unescaped().map(|raw| Self::Expect(Expected::Bytes { raw, order }));
        Ok(match marker {
            ">" | ">&" => send(encode(&quoting::split(rest).ok_or("open quote or unknown escape")?), false),
            ">>" | ">>&" => send(unescaped()?, true),
            ">!" => Self::HangUp,
            "<" => expect(None)?,
            "<*" => expect(Some(Unordered::Items))?,
            "<%" => expect(Some(Unordered::Pairs))?,
            "<~" => {
                let pattern =
                    Regex::new(&format!(r"(?s)\A(?:{rest})\z")).map_err(|error| error.to_string())?;
                Self::Expect(Expected::Pattern(Box::new(pattern)))
            }
            "<!" => Self::Expect(Expected::Closed),
            "@" => Self::Switch(rest),
            "?" => {
                let (field, value) = rest.split_once(':').ok_or("expected \"? field:value\"")?;
                Self::Await { field, value }
            }
            _ => return Err(format!("unknown marker {marker:?}")),
        })
    }
}

impl Expected {
    /// `None` stands for a closed connection.
    pub fn matches(&self, actual: Option<&Reply>) -> bool {
        match (self, actual) {
            (Self::Bytes { raw, order: None }, Some(reply)) => *raw == reply.raw,
            (Self::Bytes { raw, order: Some(order) }, Some(reply)) => Reply::read_from(&mut &raw[..])
                .is_ok_and(|expected| expected.raw == *raw && order.sort(&expected) == order.sort(reply)),
            (Self::Pattern(pattern), Some(reply)) => {
                // One character for each byte, so that `\xff` in a pattern means that byte.
                let text: String = reply.raw.iter().copied().map(char::from).collect();
                pattern.is_match(&text).expect("the pattern stays within the backtracking limit")
            }
            (Self::Closed, None) => true,
            _ => false,
        }
    }
}
