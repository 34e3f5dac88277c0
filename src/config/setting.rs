//! What is known of one setting at run time.

use super::syntax::{Reason, WRONG_WORD_COUNT};
use super::table::{Config, SETTINGS};

/// What Kermes does with a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    InEffect,
    /// Accepted and stored, with no effect for this reason.
    Ignored(&'static str),
    /// Only the default is accepted, because any other value is a promise that would be broken.
    Refused(&'static str),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u8 {
        /// Fixed once the server has started.
        const IMMUTABLE = 1;
        /// `CONFIG SET` changes it only as `enable-protected-configs` allows.
        const PROTECTED = 1 << 1;
        /// `CONFIG GET` shows it only when asked by its exact name.
        const HIDDEN = 1 << 2;
        /// Its value must stay out of messages and logs.
        const SECRET = 1 << 3;
    }
}

pub struct Setting {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub help: &'static str,
    pub support: Support,
    pub flags: Flags,
    /// The value is any number of words, not exactly one.
    pub is_list: bool,
    /// The values that it takes, in Markdown.
    pub describe: fn() -> String,
    /// Its value as `CONFIG GET` shows it.
    pub show: fn(&Config) -> Vec<u8>,
    pub(super) read: fn(&mut Config, &[&[u8]]) -> Result<(), Reason>,
    /// The rules that its value must meet beyond its syntax.
    pub(super) check: fn(&Config) -> Result<(), Reason>,
}

impl Setting {
    /// The setting with this name or alias, in any case, and that name in the table's spelling.
    pub fn find(name: &[u8]) -> Option<(&'static str, &'static Self)> {
        Self::by_name().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name))
    }

    /// Every name and alias, with its setting.
    pub fn by_name() -> impl Iterator<Item = (&'static str, &'static Self)> {
        SETTINGS.iter().flat_map(|setting| {
            [setting.name].into_iter().chain(setting.aliases.iter().copied()).map(move |name| (name, setting))
        })
    }

    /// After a failure, `config` may be half changed and must be thrown away.
    pub(super) fn assign(&self, config: &mut Config, words: &[&[u8]]) -> Result<(), Reason> {
        if !self.is_list && words.len() != 1 {
            return Err(WRONG_WORD_COUNT.into());
        }
        (self.read)(config, words)
    }

    /// Fails if `config` asks through this setting for something that Kermes cannot honour.
    pub(super) fn check_support(&self, config: &Config) -> Result<(), Reason> {
        match self.support {
            Support::Refused(reason) if (self.show)(config) != (self.show)(&Config::default()) => {
                Err(format!("{} cannot be turned on: {reason}", self.name).into())
            }
            _ => Ok(()),
        }
    }
}
