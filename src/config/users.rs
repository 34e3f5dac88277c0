//! `user` lines, among the settings or in an ACL file. Only the engine can tell whether their rules are right.

use std::fs::File;
use std::path::Path;

use super::loader::{BYTE_ORDER_MARK, read_text, split_lines};
use super::start_error::{Origin, Place, StartError};
use super::syntax::{Reason, Secret, system_reason};
use super::table::Config;

#[derive(Clone, Debug)]
pub struct UserLine {
    /// The name, then the rules.
    pub words: Vec<Secret>,
    place: Place,
}

impl UserLine {
    pub(super) fn new(words: &[&[u8]], place: &Place) -> Self {
        Self { words: words.iter().map(|word| Secret(word.to_vec())).collect(), place: place.clone() }
    }

    pub fn name(&self) -> &[u8] {
        self.words.first().map_or(&[], |name| &name.0)
    }

    /// `None` for the command line and standard input.
    pub fn file(&self) -> Option<&Path> {
        if let Origin::File(path) = &self.place.origin { Some(path) } else { None }
    }

    pub fn fault(&self, reason: impl Into<Reason>) -> StartError {
        StartError::new(&self.place, reason)
    }
}

impl Config {
    /// The lines of `aclfile` as it is now, or else those among the settings.
    pub fn user_lines(&self) -> Result<Vec<UserLine>, StartError> {
        match (&self.aclfile, self.users.first()) {
            (None, _) => Ok(self.users.clone()),
            (Some(_), Some(line)) => {
                Err(line.fault("users are declared both here and by aclfile; choose one"))
            }
            (Some(path), None) => read_file(&self.dir.join(path)),
        }
    }
}

/// Unlike settings, these lines know no quoting.
fn read_file(path: &Path) -> Result<Vec<UserLine>, StartError> {
    let mut place = Place { origin: Origin::File(path.into()), number: 0 };
    let unreadable = |error| StartError::new(&place, format!("cannot read it: {}", system_reason(&error)));
    let (text, mut lines) = (File::open(path).and_then(read_text).map_err(unreadable)?, Vec::new());
    for (line, _) in split_lines(&text) {
        place.number += 1;
        let words = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).split(u8::is_ascii_whitespace);
        match &*Vec::from_iter(words.filter(|word| !word.is_empty())) {
            [] | [[b'#', ..], ..] => {}
            [keyword, rest @ ..] if keyword.eq_ignore_ascii_case(b"user") => {
                lines.push(UserLine::new(rest, &place))
            }
            [first, ..] => {
                let is_plain = first.iter().all(u8::is_ascii_graphic);
                let hint = if is_plain { "" } else { "; its first word may hold an invisible character" };
                let reason = format!("it should start with user keyword followed by the username{hint}");
                return Err(StartError::new(&place, reason));
            }
        }
    }
    Ok(lines)
}
