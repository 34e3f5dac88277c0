//! Declaring a command. One declaration feeds dispatch, prefetching, `COMMAND`, `HELP` and the docs.

mod flags;
mod keys;
mod table;
pub mod usage;

pub use flags::{Category, Flag, Group, KeyFlag, Set};
pub use keys::{Begin, Channels, Find, FoundKeys, KeyFinder, Keys, Stride};
pub use table::{CommandId, CommandTable, Listed, Naming};

use super::{Call, Outcome, Topic};

pub type Handler<S> = fn(&mut Call<S>) -> Outcome;

/// Refines a command's declared flags for one request.
pub type FlagFinder<S> = fn(&S, &[&[u8]], Set<Flag>) -> Set<Flag>;

/// The indices of the arguments that may be passwords.
pub type SecretFinder = fn(&[&[u8]]) -> Vec<usize>;

/// The commands of one source file.
pub struct Family<S: 'static> {
    pub group: Group,
    pub commands: &'static [Command<S>],
}

pub struct Command<S: 'static> {
    /// In lower case. A subcommand gives only its own word.
    pub name: &'static str,
    /// The number of arguments, the name included. A negative number is a minimum.
    pub arity: i32,
    /// `None` for a command that is nothing without a subcommand.
    pub handler: Option<Handler<S>>,
    pub subcommands: &'static [Command<S>],
    pub flags: Set<Flag>,
    pub flag_finder: Option<FlagFinder<S>>,
    /// Those that do not follow from the flags and the group.
    categories: Set<Category>,
    keys: [Option<Keys>; 3],
    pub key_finder: Option<KeyFinder>,
    pub channels: Option<(Topic, Channels)>,
    pub secret_finder: Option<SecretFinder>,
    pub members: Option<Stride>,
    pub tips: &'static [&'static str],
    pub since: &'static str,
    /// In the notation of [`usage`].
    pub usage: &'static str,
    pub summary: &'static str,
}

impl<S> Command<S> {
    pub const fn new(name: &'static str, arity: i32, handler: Handler<S>) -> Self {
        Self { arity, handler: Some(handler), ..Self::container(name) }
    }

    pub const fn container(name: &'static str) -> Self {
        Self {
            name,
            arity: -2,
            handler: None,
            subcommands: &[],
            flags: Set::EMPTY,
            flag_finder: None,
            categories: Set::EMPTY,
            keys: [None; 3],
            key_finder: None,
            channels: None,
            secret_finder: None,
            members: None,
            tips: &[],
            since: "",
            usage: "",
            summary: "",
        }
    }

    pub const fn subcommands(self, subcommands: &'static [Self]) -> Self {
        Self { subcommands, ..self }
    }

    pub const fn flags(self, flags: &[Flag]) -> Self {
        Self { flags: Flag::set(flags), ..self }
    }

    /// For a command that does what its arguments say, as one that runs a script does.
    pub const fn flag_finder(self, finder: FlagFinder<S>) -> Self {
        Self { flag_finder: Some(finder), ..self }
    }

    /// ACL categories beyond those that follow from the flags and the group.
    pub const fn acl(self, categories: &[Category]) -> Self {
        Self { categories: Category::set(categories), ..self }
    }

    /// Says where some keys are. May be called up to three times.
    pub const fn keys(mut self, keys: Keys) -> Self {
        let mut index = 0;
        while self.keys[index].is_some() {
            index += 1;
        }
        self.keys[index] = Some(keys);
        self
    }

    /// For a command whose keys, or what it does to them, depend on its options.
    pub const fn key_finder(self, finder: KeyFinder) -> Self {
        Self { key_finder: Some(finder), ..self }
    }

    /// The channels that it publishes or subscribes to.
    pub const fn channels(self, topic: Topic, channels: Channels) -> Self {
        Self { channels: Some((topic, channels)), ..self }
    }

    /// Keeps some arguments out of `MONITOR` and the slow log.
    pub const fn secrets(self, finder: SecretFinder) -> Self {
        Self { secret_finder: Some(finder), ..self }
    }

    /// Every `step`th argument from `first` on may be a member of the first key, worth prefetching.
    pub const fn members(self, first: u8, step: u8) -> Self {
        Self { members: Some(Stride { first, last: -1, step }), ..self }
    }

    /// The argument at `index` is a member of the first key, worth prefetching.
    pub const fn member(self, index: u8) -> Self {
        Self { members: Some(Stride { first: index, last: index as i8, step: 1 }), ..self }
    }

    /// Hints for cluster clients and proxies, as `COMMAND INFO` gives them.
    pub const fn tips(self, tips: &'static [&'static str]) -> Self {
        Self { tips, ..self }
    }

    /// The Redis version that brought the command, its arguments, and what it does.
    pub const fn docs(self, since: &'static str, usage: &'static str, summary: &'static str) -> Self {
        Self { since, usage, summary, ..self }
    }

    #[inline]
    pub fn accepts(&self, arg_count: usize) -> bool {
        let needed = self.arity.unsigned_abs() as usize;
        arg_count == needed || self.arity < 0 && arg_count > needed
    }

    pub fn key_specs(&self) -> impl Iterator<Item = &Keys> + Clone {
        self.keys.iter().flatten()
    }

    /// Visits the keys among `args`, but not the channels that pose as keys, until `visit` fails.
    #[inline]
    pub fn try_each_key<E>(
        &self,
        args: &[&[u8]],
        mut visit: impl FnMut(usize, Set<KeyFlag>) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Some(finder) = self.key_finder {
            return finder(args).into_iter().flatten().try_for_each(|(index, flags)| visit(index, flags));
        }
        for keys in self.key_specs().filter(|keys| !keys.flags.contains(KeyFlag::NotKey)) {
            if let Some(mut positions) = keys.positions(args) {
                positions.try_for_each(|index| visit(index, keys.flags))?;
            }
        }
        Ok(())
    }

    /// The keys among `args`. `None` if a count among the arguments does not fit them.
    pub fn find_keys(&self, args: &[&[u8]]) -> Option<FoundKeys> {
        if let Some(finder) = self.key_finder {
            return finder(args);
        }
        let mut found = Vec::new();
        for keys in self.key_specs() {
            found.extend(keys.positions(args)?.map(|index| (index, keys.flags)));
        }
        Some(found)
    }
}
