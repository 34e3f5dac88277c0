//! Users from lines of text, and back.

use std::collections::HashSet;

use super::{BadRule, DEFAULT_USER, User, Users, Vocabulary};
use crate::config::{Config, StartError, UserLine};
use crate::engine::command::CommandTable;

impl Users {
    /// The users that `config` declares, or that its `aclfile` does. A declared one starts from nothing,
    /// even the default user. A later file overrides an earlier one, as it does for settings.
    pub fn load<S>(config: &Config, table: &CommandTable<S>) -> Result<Self, StartError> {
        let vocabulary = Vocabulary { table, channels: config.acl_pubsub_default };
        let (lines, mut users, mut declared) = (config.user_lines()?, Self::new(config), HashSet::new());
        for line in &lines {
            if !declared.insert((line.name(), line.file())) {
                return Err(line.fault(format!("Duplicate user '{}' found", line.name().escape_ascii())));
            }
            users.insert(parse(line, vocabulary)?);
        }
        Ok(users)
    }

    /// The contents of an ACL file.
    pub fn to_text(&self) -> Vec<u8> {
        self.iter().flat_map(|user| user.declaration().join(&b' ').into_iter().chain([b'\n'])).collect()
    }

    /// The words of each line that the configuration file needs. An error is a user that it cannot undo.
    pub fn to_settings<'a>(&self, config: &'a Config) -> Result<Vec<Vec<Vec<u8>>>, &'a UserLine> {
        let included = Vec::from_iter(
            config
                .users
                .iter()
                .filter(|line| line.file().is_some_and(|file| Some(file) != config.source.as_deref())),
        );
        if let Some(line) = included.iter().find(|line| self.get(line.name()).is_none()) {
            return Err(line);
        }
        // Such a line would silently override whatever `requirepass` is later changed to.
        let is_overridden = included.iter().any(|line| line.name() == DEFAULT_USER);
        let implied = (!is_overridden).then(|| Self::new(config).default_user().declaration());
        let is_needed = |words: &Vec<_>| config.aclfile.is_none() && Some(words) != implied.as_ref();
        Ok(self.iter().map(User::declaration).filter(is_needed).collect())
    }
}

/// An error never holds a password.
fn parse<S>(line: &UserLine, vocabulary: Vocabulary<S>) -> Result<User, StartError> {
    if !User::is_valid_name(line.name()) {
        return Err(line.fault("a user needs a name, with no spaces in it"));
    }
    let rules = Vec::from_iter(line.words[1..].iter().map(|word| &*word.0));
    User::new(line.name(), vocabulary.channels).with_rules(&rules, vocabulary).map_err(
        |BadRule { index, text: rule, error }| {
            // Any other rule that is not understood may be a password that lacks its `>`.
            line.fault(match rule.first() {
                Some(b'+' | b'-' | b'~' | b'&') => format!("'{}': {error}", rule.escape_ascii()),
                _ => format!("word {}: {error}", index + 3),
            })
        },
    )
}
