//! `CONFIG GET` and `CONFIG SET`.

use std::fmt::Display;

use super::choices::SlotStatistics;
use super::setting::{Flags, Setting};
use super::syntax::Reason;
use super::table::Config;
use crate::collections::Glob;

/// Why `CONFIG SET` changed nothing. It displays as Redis's error, without the leading `ERR `.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    #[error("Unknown option or number of arguments for CONFIG SET - '{0}'")]
    Unknown(String),
    #[error("CONFIG SET failed (possibly related to argument '{name}') - {reason}")]
    Failed { name: String, reason: String },
}

impl ChangeError {
    pub fn failed(name: &str, reason: impl Display) -> Self {
        Self::Failed { name: name.into(), reason: reason.to_string() }
    }
}

impl Config {
    /// The names and aliases that match any of `patterns`, each once, with their values.
    ///
    /// A pattern with no wildcard finds hidden settings too, and comes back in its own letter case.
    pub fn get(&self, patterns: &[&[u8]]) -> Vec<(String, Vec<u8>)> {
        let mut found: Vec<(String, Vec<u8>)> = Vec::new();
        let mut add = |name: &str, setting: &Setting| {
            if !found.iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                found.push((name.into(), (setting.show)(self)));
            }
        };
        for pattern in patterns {
            if memchr::memchr3(b'*', b'?', b'[', pattern).is_some() {
                let glob = Glob::ignoring_case(pattern);
                Setting::by_name()
                    .filter(|(name, setting)| {
                        !setting.flags.contains(Flags::HIDDEN) && glob.matches(name.as_bytes())
                    })
                    .for_each(|(name, setting)| add(name, setting));
            } else if let Some((_, setting)) = Setting::find(pattern) {
                add(&String::from_utf8_lossy(pattern), setting);
            }
        }
        found
    }

    /// A copy with all of these names set to these values. Every name is checked before any value.
    pub fn with_changes(
        &self,
        pairs: &[(&[u8], &[u8])],
        protected_allowed: bool,
    ) -> Result<Self, ChangeError> {
        let mut changes = Vec::new();
        for &(given_name, value) in pairs {
            let given_name = String::from_utf8_lossy(given_name);
            let Some((name, setting)) = Setting::find(given_name.as_bytes()) else {
                return Err(ChangeError::Unknown(given_name.into()));
            };
            let fault = if setting.flags.contains(Flags::IMMUTABLE) {
                "can't set immutable config"
            } else if setting.flags.contains(Flags::PROTECTED) && !protected_allowed {
                "can't set protected config"
            } else if changes.iter().any(|&(earlier, _, _)| earlier == name) {
                "duplicate parameter"
            } else {
                changes.push((name, setting, value));
                continue;
            };
            return Err(ChangeError::failed(&given_name, fault));
        }
        let mut changed = self.clone();
        for (name, setting, value) in changes {
            changed.change(setting, value).map_err(|reason| ChangeError::failed(name, reason))?;
            if changed.tracks_memory() && !self.tracks_memory() {
                return Err(ChangeError::failed(name, "memory tracking cannot be enabled at runtime"));
            }
        }
        Ok(changed)
    }

    fn change(&mut self, setting: &Setting, value: &[u8]) -> Result<(), Reason> {
        setting.assign(self, &Vec::from_iter(value.split(|&byte| setting.is_list && byte == b' ')))?;
        (setting.check)(self)?;
        setting.check_support(self)
    }

    fn tracks_memory(&self) -> bool {
        self.key_memory_histograms || self.cluster_slot_stats_enabled.contains(SlotStatistics::MEMORY)
    }
}
