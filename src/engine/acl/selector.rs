//! One grant: some commands, on some keys and channels. A request must fit a single selector whole.

use super::commands::{Commands, Sign};
use super::{Denial, Obstacle, RuleError, Vocabulary};
use crate::collections::Glob;
use crate::config::ChannelAccess;
use crate::engine::Topic;
use crate::engine::command::{Flag, KeyFlag, Listed, Set};

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Access: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
    }
}

impl Access {
    /// None at all for a command that only learns a key's size or type. Any pattern will do for that.
    #[inline]
    fn needed_for(flags: Set<KeyFlag>) -> Self {
        let mut access = Self::empty();
        access.set(Self::READ, flags.contains(KeyFlag::Access));
        let writes = [KeyFlag::Update, KeyFlag::Insert, KeyFlag::Delete];
        access.set(Self::WRITE, writes.into_iter().any(|flag| flags.contains(flag)));
        access
    }

    fn prefix(self) -> &'static [u8] {
        match self {
            Self::READ => b"%R~",
            Self::WRITE => b"%W~",
            _ => b"~",
        }
    }
}

#[derive(Clone)]
struct Pattern {
    text: Box<[u8]>,
    glob: Glob,
    access: Access,
}

/// Names of keys, or of channels.
#[derive(Clone)]
enum Names {
    All,
    Matching(Vec<Pattern>),
}

impl Names {
    const NONE: Self = Self::Matching(Vec::new());

    #[inline]
    fn any(&self, fits: impl FnMut(&Pattern) -> bool) -> bool {
        match self {
            Self::All => true,
            Self::Matching(patterns) => patterns.iter().any(fits),
        }
    }

    /// False if there is no point, because all names are allowed.
    fn add(&mut self, text: &[u8], access: Access) -> bool {
        let Self::Matching(patterns) = self else { return false };
        match patterns.iter_mut().find(|pattern| *pattern.text == *text) {
            Some(pattern) => pattern.access |= access,
            None => patterns.push(Pattern { text: text.into(), glob: Glob::new(text), access }),
        }
        // `~*` would be read back as all names, and no pattern may follow that.
        if patterns.iter().any(|pattern| pattern.glob.matches_everything() && pattern.access.is_all()) {
            *self = Self::All;
        }
        true
    }

    fn describe(&self, prefix: impl Fn(Access) -> &'static [u8]) -> Vec<Vec<u8>> {
        match self {
            Self::All => vec![[prefix(Access::all()), b"*"].concat()],
            Self::Matching(patterns) => {
                patterns.iter().map(|pattern| [prefix(pattern.access), &pattern.text].concat()).collect()
            }
        }
    }
}

#[derive(Clone)]
pub struct Selector {
    commands: Commands,
    keys: Names,
    channels: Names,
}

impl Selector {
    pub(super) const EVERYTHING: Self =
        Self { commands: Commands::all(Sign::Allow), keys: Names::All, channels: Names::All };

    pub(super) fn new(channels: ChannelAccess) -> Self {
        let channels = if channels == ChannelAccess::All { Names::All } else { Names::NONE };
        Self { commands: Commands::all(Sign::Deny), keys: Names::NONE, channels }
    }

    pub(super) fn apply<S>(&mut self, rule: &[u8], vocabulary: Vocabulary<S>) -> Result<(), RuleError> {
        // A file could not hold such a rule.
        if !super::user::is_word(rule) {
            return Err(RuleError::Syntax);
        }
        match (&*rule.to_ascii_lowercase(), rule) {
            (b"allkeys" | b"~*", _) => self.keys = Names::All,
            (b"resetkeys", _) => self.keys = Names::NONE,
            (b"allchannels" | b"&*", _) => self.channels = Names::All,
            (b"resetchannels", _) => self.channels = Names::NONE,
            (b"allcommands", _) => self.commands = Commands::all(Sign::Allow),
            (b"nocommands", _) => self.commands = Commands::all(Sign::Deny),
            (_, [b'+', subject @ ..]) => self.commands.apply(Sign::Allow, subject, vocabulary.table)?,
            (_, [b'-', subject @ ..]) => self.commands.apply(Sign::Deny, subject, vocabulary.table)?,
            (_, [b'&', pattern @ ..]) => {
                self.channels.add(pattern, Access::all()).then_some(()).ok_or(RuleError::AfterAllChannels)?;
            }
            _ => {
                let (access, pattern) = parse_key_rule(rule).ok_or(RuleError::Syntax)?;
                self.keys.add(pattern, access).then_some(()).ok_or(RuleError::AfterAllKeys)?;
            }
        }
        Ok(())
    }

    pub(super) fn allows_everything(&self) -> bool {
        self.commands.allows_everything() && matches!((&self.keys, &self.channels), (Names::All, Names::All))
    }

    #[inline]
    pub(super) fn check<S>(&self, listed: &Listed<S>, args: &[&[u8]]) -> Result<(), Denial> {
        if !listed.flags.contains(Flag::NoAuth) && !self.commands.allows(listed.id, args) {
            return Err(Denial { obstacle: Obstacle::Command, index: 0 });
        }
        if !matches!(self.keys, Names::All) {
            listed.command.try_each_key(args, |index, flags| {
                let is_allowed = self.allows_key(args[index], flags);
                is_allowed.then_some(()).ok_or(Denial { obstacle: Obstacle::Key, index })
            })?;
        }
        let Some((topic, channels)) = listed.command.channels else { return Ok(()) };
        match channels.indices(args.len()).find(|&index| !self.allows_channel(topic, args[index])) {
            Some(index) => Err(Denial { obstacle: Obstacle::Channel, index }),
            None => Ok(()),
        }
    }

    #[inline]
    pub(super) fn allows_key(&self, key: &[u8], flags: Set<KeyFlag>) -> bool {
        let needed = Access::needed_for(flags);
        self.keys.any(|pattern| pattern.access.contains(needed) && pattern.glob.matches(key))
    }

    pub(super) fn may_read_any_key(&self) -> bool {
        self.keys.any(|pattern| pattern.access.contains(Access::READ) && pattern.glob.matches_everything())
    }

    /// A pattern must be one of the user's own, since whether one glob covers another is hard to tell.
    pub(super) fn allows_channel(&self, topic: Topic, name: &[u8]) -> bool {
        match topic {
            Topic::Pattern => self.channels.any(|pattern| *pattern.text == *name),
            Topic::Channel | Topic::ShardChannel => self.channels.any(|pattern| pattern.glob.matches(name)),
        }
    }

    pub fn command_rules(&self) -> Vec<Vec<u8>> {
        self.commands.describe().collect()
    }

    pub fn key_rules(&self) -> Vec<Vec<u8>> {
        self.keys.describe(Access::prefix)
    }

    pub fn channel_rules(&self) -> Vec<Vec<u8>> {
        self.channels.describe(|_| b"&")
    }

    /// Rules that give the same selector, whatever `acl-pubsub-default` is.
    pub(super) fn rules(&self) -> Vec<Vec<u8>> {
        let reset = Vec::from_iter((!matches!(self.channels, Names::All)).then(|| b"resetchannels".to_vec()));
        [self.key_rules(), reset, self.channel_rules(), self.command_rules()].concat()
    }
}

/// `~pattern`, or the same after `%` and some of the letters `R` and `W`.
fn parse_key_rule(rule: &[u8]) -> Option<(Access, &[u8])> {
    let mut parts = rule.splitn(2, |&byte| byte == b'~');
    let access = match parts.next()? {
        [] if !rule.is_empty() => Access::all(),
        [b'%', letters @ ..] if !letters.is_empty() => {
            let access = |letter: &u8| match letter.to_ascii_uppercase() {
                b'R' => Some(Access::READ),
                b'W' => Some(Access::WRITE),
                _ => None,
            };
            letters.iter().map(access).collect::<Option<_>>()?
        }
        _ => return None,
    };
    Some((access, parts.next().unwrap_or_default()))
}
