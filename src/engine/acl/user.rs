//! One user, and the language of rules that describes it.

use std::borrow::Cow;

use super::password::Digest;
use super::{Denial, Obstacle, Selector};
use crate::config::{ChannelAccess, Secret};
use crate::engine::Topic;
use crate::engine::command::{CommandTable, KeyFlag, Listed};

/// Each displays as Redis's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownCommand,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any \
         effect. Try 'resetkeys' to start with an empty list of patterns"
    )]
    AfterAllKeys,
    #[error(
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any \
         effect. Try 'resetchannels' to start with an empty list of channels"
    )]
    AfterAllChannels,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
    )]
    BadDigest,
    #[error("Unmatched parenthesis in acl selector")]
    UnmatchedParenthesis,
}

type Rule<'a> = Cow<'a, [u8]>;

pub struct BadRule {
    /// Where it starts among the rules.
    pub index: usize,
    pub text: Vec<u8>,
    pub error: RuleError,
}

/// What the meaning of a rule depends on.
pub struct Vocabulary<'a, S: 'static> {
    pub table: &'a CommandTable<S>,
    /// What a new selector starts with.
    pub channels: ChannelAccess,
}

impl<S> Clone for Vocabulary<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Vocabulary<'_, S> {}

#[derive(Clone)]
enum Passwords {
    /// Any will do.
    Unneeded,
    OneOf(Vec<Digest>),
}

#[derive(Clone)]
pub struct User {
    name: Box<[u8]>,
    is_enabled: bool,
    passwords: Passwords,
    /// Only shown again: Kermes checks every payload.
    skips_payload_checks: bool,
    root: Selector,
    others: Vec<Selector>,
}

impl User {
    /// One who cannot log in, nor do anything.
    pub fn new(name: &[u8], channels: ChannelAccess) -> Self {
        Self {
            name: name.into(),
            is_enabled: false,
            passwords: Passwords::OneOf(Vec::new()),
            skips_payload_checks: false,
            root: Selector::new(channels),
            others: Vec::new(),
        }
    }

    pub(super) fn administrator(name: &[u8]) -> Self {
        Self { is_enabled: true, root: Selector::EVERYTHING, ..Self::new(name, ChannelAccess::All) }
    }

    /// Whether a file could hold a user of this name.
    pub fn is_valid_name(name: &[u8]) -> bool {
        !name.is_empty() && is_word(name)
    }

    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn with_only_password(self, password: Option<&Secret>) -> Self {
        let passwords = password.map(|password| Passwords::OneOf(vec![Digest::of(&password.0)]));
        Self { passwords: passwords.unwrap_or(Passwords::Unneeded), ..self }
    }

    /// This user after `rules`. A selector may span several.
    pub fn with_rules<S>(mut self, rules: &[&[u8]], vocabulary: Vocabulary<S>) -> Result<Self, BadRule> {
        for (index, rule) in join_selectors(rules)? {
            self.apply(&rule, vocabulary).map_err(|error| BadRule {
                index,
                text: rule.into_owned(),
                error,
            })?;
        }
        Ok(self)
    }

    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    pub fn needs_password(&self) -> bool {
        matches!(self.passwords, Passwords::OneOf(_))
    }

    /// Whether a connection can be this user without logging in.
    pub fn is_open(&self) -> bool {
        self.is_enabled && !self.needs_password()
    }

    /// `user` may not exist. The password is hashed all the same, so that the time taken does not tell.
    pub fn admits(user: Option<&Self>, password: &[u8]) -> bool {
        let digest = std::hint::black_box(Digest::of(password));
        user.is_some_and(|user| {
            user.is_enabled && (!user.needs_password() || digest.is_among(user.digests()))
        })
    }

    pub fn is_restricted(&self) -> bool {
        !self.selectors().any(Selector::allows_everything)
    }

    /// Of several denials, this gives that of the selector that got furthest.
    #[inline]
    pub fn check<S>(&self, listed: &Listed<S>, args: &[&[u8]]) -> Result<(), Denial> {
        let mut furthest = Denial { obstacle: Obstacle::Command, index: 0 };
        for selector in self.selectors() {
            let Err(denial) = selector.check(listed, args) else { return Ok(()) };
            furthest = furthest.max(denial);
        }
        Err(furthest)
    }

    /// For a request that goes on to read keys that it does not name.
    pub fn may_read_any_key_in<S>(&self, listed: &Listed<S>, args: &[&[u8]]) -> bool {
        self.selectors().any(|selector| selector.may_read_any_key() && selector.check(listed, args).is_ok())
    }

    pub fn may_read(&self, key: &[u8]) -> bool {
        self.selectors().any(|selector| selector.allows_key(key, KeyFlag::set(&[KeyFlag::Access])))
    }

    pub fn may_listen_to(&self, topic: Topic, name: &[u8]) -> bool {
        self.selectors().any(|selector| selector.allows_channel(topic, name))
    }

    /// The root selector comes first.
    #[inline]
    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        std::iter::once(&self.root).chain(&self.others)
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let flags = [
            Some(if self.is_enabled { "on" } else { "off" }),
            (!self.needs_password()).then_some("nopass"),
            Some(if self.skips_payload_checks { "skip-sanitize-payload" } else { "sanitize-payload" }),
        ];
        flags.into_iter().flatten().collect()
    }

    pub fn password_digests(&self) -> impl ExactSizeIterator<Item = String> {
        self.digests().iter().map(Digest::to_string)
    }

    /// The words of a line that declares this user.
    pub fn declaration(&self) -> Vec<Vec<u8>> {
        let mut words = vec![b"user".to_vec(), self.name.to_vec()];
        words.extend(self.flags().into_iter().map(Vec::from));
        words.extend(self.password_digests().map(|digest| format!("#{digest}").into()));
        words.extend(self.root.rules());
        for mut rules in self.others.iter().map(Selector::rules) {
            rules[0].insert(0, b'(');
            rules.last_mut().expect("it says what holds for all commands").push(b')');
            words.extend(rules);
        }
        words
    }

    fn apply<S>(&mut self, rule: &[u8], vocabulary: Vocabulary<S>) -> Result<(), RuleError> {
        let parse = |text| Digest::parse(text).ok_or(RuleError::BadDigest);
        match (&*rule.to_ascii_lowercase(), rule) {
            (b"", _) => {}
            (b"on", _) => self.is_enabled = true,
            (b"off", _) => self.is_enabled = false,
            (b"nopass", _) => self.passwords = Passwords::Unneeded,
            (b"resetpass", _) => self.passwords = Passwords::OneOf(Vec::new()),
            (b"sanitize-payload", _) => self.skips_payload_checks = false,
            (b"skip-sanitize-payload", _) => self.skips_payload_checks = true,
            (b"clearselectors", _) => self.others.clear(),
            (b"reset", _) => *self = Self::new(&self.name, vocabulary.channels),
            (_, [b'>', password @ ..]) => self.add_password(Digest::of(password)),
            (_, [b'#', digest @ ..]) => self.add_password(parse(digest)?),
            (_, [b'<', password @ ..]) => self.remove_password(Digest::of(password))?,
            (_, [b'!', digest @ ..]) => self.remove_password(parse(digest)?)?,
            (_, [b'(', rules @ .., b')']) => self.others.push(parse_selector(rules, vocabulary)?),
            _ => self.root.apply(rule, vocabulary)?,
        }
        Ok(())
    }

    fn digests(&self) -> &[Digest] {
        if let Passwords::OneOf(digests) = &self.passwords { digests } else { &[] }
    }

    fn add_password(&mut self, digest: Digest) {
        match &mut self.passwords {
            Passwords::OneOf(digests) if digests.contains(&digest) => {}
            Passwords::OneOf(digests) => digests.push(digest),
            Passwords::Unneeded => self.passwords = Passwords::OneOf(vec![digest]),
        }
    }

    fn remove_password(&mut self, digest: Digest) -> Result<(), RuleError> {
        let Passwords::OneOf(digests) = &mut self.passwords else { return Err(RuleError::NoSuchPassword) };
        digests.remove(digests.iter().position(|&known| known == digest).ok_or(RuleError::NoSuchPassword)?);
        Ok(())
    }
}

/// Whether text stays in one piece in a file.
pub(super) fn is_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, b'\0' | b'\t'..=b'\r' | b' '))
}

fn parse_selector<S>(rules: &[u8], vocabulary: Vocabulary<S>) -> Result<Selector, RuleError> {
    let mut selector = Selector::new(vocabulary.channels);
    for rule in rules.split(|&byte| byte == b' ').filter(|word| !word.is_empty()) {
        // When it is read back, it would end the selector early.
        if rule.ends_with(b")") {
            return Err(RuleError::Syntax);
        }
        selector.apply(rule, vocabulary)?;
    }
    Ok(selector)
}

/// Makes one rule of the words from an opening parenthesis to the closing one, and tells where each starts.
fn join_selectors<'a>(words: &[&'a [u8]]) -> Result<Vec<(usize, Rule<'a>)>, BadRule> {
    let (mut rules, mut index) = (Vec::new(), 0);
    while let Some(&first) = words.get(index) {
        let last = (index..words.len()).find(|&last| !first.starts_with(b"(") || words[last].ends_with(b")"));
        let last = last.ok_or_else(|| BadRule {
            index,
            text: first.into(),
            error: RuleError::UnmatchedParenthesis,
        })?;
        rules
            .push((index, if last == index { first.into() } else { words[index..=last].join(&b' ').into() }));
        index = last + 1;
    }
    Ok(rules)
}
