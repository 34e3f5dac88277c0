//! What the user is told when the configuration stops start-up.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use super::setting::{Flags, Setting};
use super::syntax::Reason;

/// How alike, from 0 to 1, a valid name must be to be offered for an unknown one.
const LIKENESS_MIN: f64 = 0.8;

/// No name comes near this length, and no line worth repeating.
const SHOWN_BYTES_MAX: usize = 300;

#[derive(Clone, Debug)]
pub(super) enum Origin {
    CommandLine,
    StandardInput,
    /// A list that a program has given to an embedded server.
    Program,
    File(Arc<Path>),
}

/// A line of a file or an argument of the command line, counted from 1. Zero stands for a whole file.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub origin: Origin,
    pub number: usize,
}

impl Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.origin {
            Origin::CommandLine => write!(formatter, "the command line, argument {}", self.number),
            Origin::StandardInput => write!(formatter, "standard input, line {}", self.number),
            Origin::Program => write!(formatter, "the settings, number {}", self.number),
            Origin::File(path) if self.number == 0 => path.display().fmt(formatter),
            Origin::File(path) => write!(formatter, "{}, line {}", path.display(), self.number),
        }
    }
}

/// A fault in the configuration: where it is and what is wrong. It never holds a password.
#[derive(Debug, thiserror::Error)]
#[error("bad configuration in {place}: {reason}")]
pub struct StartError {
    place: Place,
    reason: Reason,
}

impl StartError {
    pub(super) fn new(place: &Place, reason: impl Into<Reason>) -> Self {
        Self { place: place.clone(), reason: reason.into() }
    }

    /// A known setting with a bad value. The line is repeated unless a password may have strayed into it.
    pub(super) fn bad_value(place: &Place, name: &str, line: &[u8], reason: &str) -> Self {
        let line = String::from_utf8_lossy(line);
        let is_shown = line.len() <= SHOWN_BYTES_MAX && !mentions_secret(&line);
        let shown = if is_shown { &line.replace(char::is_control, " ") } else { name };
        Self::new(place, format!("'{shown}': {reason}"))
    }

    /// A line whose first word is none of the `valid` names. Its other words are never repeated.
    pub(super) fn unknown_name(
        place: &Place,
        words: &[&[u8]],
        valid: impl Iterator<Item = &'static str>,
    ) -> Self {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        let name = words[0].iter().take(SHOWN_BYTES_MAX).take_while(is_in_name);
        let name = String::from_iter(name.map(|byte| char::from(byte.to_ascii_lowercase())));
        let nearest = valid
            .map(|valid| (strsim::jaro_winkler(name.trim_start_matches('-'), valid), valid))
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .and_then(|(likeness, valid)| (likeness >= LIKENESS_MIN).then_some(valid));
        // A lone word may be a password that slipped to a line of its own, or ran into its setting's name.
        let is_in_file = !matches!(place.origin, Origin::CommandLine | Origin::Program);
        let may_be_secret = words.len() == 1 && nearest.map_or(is_in_file, mentions_secret);
        let fault = match words[0].get(name.len()) {
            Some(b'=' | b':') => "a name and its value are separated by spaces alone".into(),
            Some(128..) => "the name holds a character that is not ASCII, perhaps an invisible one".into(),
            None if !may_be_secret => format!("there is no setting '{name}'"),
            _ => "there is no such setting".into(),
        };
        let advice = nearest.map(|valid| format!("; did you mean '{valid}'?")).unwrap_or_default();
        Self::new(place, format!("Bad directive or wrong number of arguments: {fault}{advice}"))
    }
}

fn mentions_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let secrets = Setting::by_name().filter(|(_, setting)| setting.flags.contains(Flags::SECRET));
    secrets.map(|(name, _)| name).chain(["--user", "rename-command"]).any(|name| text.contains(name))
}
