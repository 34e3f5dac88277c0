//! Which commands a selector allows: one bit for each, and the rules that set them, to be shown again.

use super::RuleError;
use crate::engine::command::{Category, CommandId, CommandTable, Listed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Allow,
    Deny,
}

impl Sign {
    fn symbol(self) -> &'static [u8] {
        if self == Self::Allow { b"+" } else { b"-" }
    }
}

#[derive(Clone)]
pub struct Commands {
    /// What holds where no rule says otherwise.
    base: Sign,
    /// A bit for each command that differs from the base. Those past the end do not.
    exceptions: Vec<u64>,
    /// Commands that are allowed only with this first argument, as by `+select|0`.
    first_arguments: Vec<(CommandId, Box<[u8]>)>,
    rules: Vec<(Sign, Box<[u8]>)>,
}

impl Commands {
    pub const fn all(base: Sign) -> Self {
        Self { base, exceptions: Vec::new(), first_arguments: Vec::new(), rules: Vec::new() }
    }

    pub fn allows_everything(&self) -> bool {
        self.base == Sign::Allow && self.exceptions.iter().all(|&word| word == 0)
    }

    #[inline]
    pub fn allows(&self, id: CommandId, args: &[&[u8]]) -> bool {
        let is_exception = self.exceptions.get(id.index() / 64).is_some_and(|word| word & bit(id) != 0);
        let is_named = |(command, first): &(_, Box<[u8]>)| {
            *command == id && args.get(1).is_some_and(|arg| arg.eq_ignore_ascii_case(first))
        };
        (self.base == Sign::Allow) != is_exception || self.first_arguments.iter().any(is_named)
    }

    /// `subject` is a command, a subcommand, a category after `@`, or a command and its first argument.
    pub fn apply<S>(&mut self, sign: Sign, subject: &[u8], table: &CommandTable<S>) -> Result<(), RuleError> {
        let subject = subject.to_ascii_lowercase();
        let find = |name| table.with_full_name(name);
        if subject == b"@all" {
            *self = Self::all(sign);
            return Ok(());
        } else if let Some(name) = subject.strip_prefix(b"@") {
            let category = Category::named(name).ok_or(RuleError::UnknownCommand)?;
            let members = table.all().iter().filter(|listed| listed.categories.contains(category));
            members.for_each(|listed| self.set(sign, listed, table));
        } else if let Some(listed) = find(&subject) {
            self.set(sign, listed, table);
        } else {
            let bar = memchr::memrchr(b'|', &subject).filter(|_| sign == Sign::Allow);
            let (name, rest) = subject.split_at(bar.ok_or(RuleError::UnknownCommand)?);
            self.allow_first_argument(find(name).ok_or(RuleError::UnknownCommand)?, &rest[1..])?;
        }
        self.remember(sign, subject);
        Ok(())
    }

    /// Rules that give the same again.
    pub fn describe(&self) -> impl Iterator<Item = Vec<u8>> {
        let rules = self.rules.iter().map(|(sign, subject)| (*sign, &**subject));
        std::iter::once((self.base, &b"@all"[..]))
            .chain(rules)
            .map(|(sign, name)| [sign.symbol(), name].concat())
    }

    /// A rule about a command is also about its subcommands.
    fn set<S>(&mut self, sign: Sign, listed: &Listed<S>, table: &CommandTable<S>) {
        self.exceptions.resize(table.all().len().div_ceil(64), 0);
        self.first_arguments.retain(|(command, _)| *command != listed.id);
        for id in std::iter::once(listed).chain(table.subcommands(listed)).map(|listed| listed.id) {
            let word = &mut self.exceptions[id.index() / 64];
            *word = if sign == self.base { *word & !bit(id) } else { *word | bit(id) };
        }
    }

    fn allow_first_argument<S>(&mut self, listed: &Listed<S>, first: &[u8]) -> Result<(), RuleError> {
        if listed.full_name.contains('|') {
            return Err(RuleError::ArgumentOfSubcommand);
        }
        if first.is_empty() {
            return Err(RuleError::Syntax);
        }
        if !listed.command.subcommands.is_empty() {
            return Err(RuleError::UnknownCommand);
        }
        if !self.first_arguments.iter().any(|(command, known)| *command == listed.id && **known == *first) {
            self.first_arguments.push((listed.id, first.into()));
        }
        Ok(())
    }

    /// Drops the earlier rules that this one overrides whole.
    fn remember(&mut self, sign: Sign, subject: Vec<u8>) {
        self.rules.retain(|(_, earlier)| !matches!(earlier.strip_prefix(&*subject), Some([] | [b'|', ..])));
        self.rules.push((sign, subject.into()));
    }
}

#[inline]
fn bit(id: CommandId) -> u64 {
    1 << (id.index() % 64)
}
