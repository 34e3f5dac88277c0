//! All commands, by number and by name.

use std::ops::{Index, Range};

use super::{Category, Command, Family, Flag, Group, Keys, Set, Stride};

/// A power of two, and several times the number of commands, so that few names collide.
const NAME_SLOTS: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommandId(u16);

impl CommandId {
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A command or subcommand, with all that follows from its declaration.
pub struct Listed<S: 'static> {
    pub id: CommandId,
    pub command: &'static Command<S>,
    /// As in `config|get`.
    pub full_name: String,
    pub group: Group,
    pub flags: Set<Flag>,
    pub categories: Set<Category>,
    /// The keys that are in fixed places, as far as one stride covers them.
    pub fixed_keys: Option<Stride>,
    pub naming: Naming,
    spelling: Spelling,
    subcommands: Range<usize>,
}

/// What `rename-command` has made of a command. Its subcommands go with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    AsDeclared,
    Renamed,
    Hidden,
}

pub struct CommandTable<S: 'static> {
    /// The top-level commands, then the subcommands.
    listed: Vec<Listed<S>>,
    top_level: usize,
    /// By the names that clients use.
    by_name: Box<[Option<CommandId>; NAME_SLOTS]>,
    has_renames: bool,
}

impl<S> CommandTable<S> {
    pub fn new(families: &[Family<S>]) -> Self {
        let mut table = Self {
            listed: Vec::new(),
            top_level: 0,
            by_name: Box::new([None; NAME_SLOTS]),
            has_renames: false,
        };
        for family in families {
            for command in family.commands {
                table.push(command, command.name.into(), family.group);
            }
        }
        table.top_level = table.listed.len();
        for index in 0..table.top_level {
            let (Listed { command, group, .. }, start) = (&table.listed[index], table.listed.len());
            let (command, group) = (*command, *group);
            for subcommand in command.subcommands {
                table.push(subcommand, [command.name, "|", subcommand.name].concat(), group);
            }
            table.listed[index].subcommands = start..table.listed.len();
        }
        table.index_names();
        table
    }

    fn index_names(&mut self) {
        self.by_name.fill(None);
        for listed in self.listed[..self.top_level].iter().filter(|listed| listed.naming != Naming::Hidden) {
            let slot = name_slots(&listed.spelling.name).find(|&slot| self.by_name[slot].is_none());
            self.by_name[slot.expect("most slots are free")] = Some(listed.id);
        }
    }

    /// Makes clients call a command by another name, or by none if `new` is empty.
    pub fn rename(&mut self, old: &[u8], new: &[u8]) -> Result<(), &'static str> {
        let id = self.top_level_named(old).ok_or("No such command in rename-command")?.id;
        if self.top_level_named(new).is_some_and(|other| other.id != id) {
            return Err("Target command name already exists");
        }
        let naming = if new.is_empty() { Naming::Hidden } else { Naming::Renamed };
        for index in self[id].subcommands.clone().chain([id.index()]) {
            self.listed[index].naming = naming;
        }
        self.listed[id.index()].spelling = Spelling::new(new);
        self.has_renames = true;
        self.index_names();
        Ok(())
    }

    pub fn has_renames(&self) -> bool {
        self.has_renames
    }

    /// A client's request under its command's own name, which is how the write stream holds it.
    /// `None` if no command has another.
    #[inline]
    pub fn as_declared<'a>(&self, args: &[&'a [u8]]) -> Option<Vec<&'a [u8]>> {
        let listed = self.has_renames.then(|| self.top_level_named(args[0]))??;
        Some([&[listed.command.name.as_bytes()], &args[1..]].concat())
    }

    /// As `lookup_args`, for a request from a write stream. Redis writes new names into its own.
    pub fn lookup_replayed(&self, args: &[&[u8]]) -> Option<&Listed<S>> {
        let declared = self.declared_as(args.first()?).or_else(|| self.top_level_named(args[0]))?;
        Some(args.get(1).and_then(|name| self.subcommand_named(declared, name)).unwrap_or(declared))
    }

    fn push(&mut self, command: &'static Command<S>, full_name: String, group: Group) {
        let id = CommandId(self.listed.len() as u16);
        let fixed_keys = joined_strides(command.key_specs());
        let mut flags = command.flags;
        if command.key_specs().any(|keys| keys.stride().is_none()) {
            flags = flags.with(Flag::MovableKeys);
        }
        let names_own_kind = command.categories.iter().any(|category| category != Category::Dangerous);
        let categories = match group.category() {
            Some(category) if !names_own_kind && command.handler.is_some() => {
                command.categories.with(category)
            }
            _ => command.categories,
        };
        let categories = flags.imply(categories);
        self.listed.push(Listed {
            id,
            command,
            full_name,
            group,
            flags,
            categories,
            fixed_keys,
            naming: Naming::AsDeclared,
            spelling: Spelling::new(command.name.as_bytes()),
            subcommands: 0..0,
        });
    }

    /// What a request names: its subcommand if it has a known one, or else its command.
    #[inline(always)]
    pub fn lookup<'a>(&self, name: &[u8], second: impl FnOnce() -> Option<&'a [u8]>) -> Option<&Listed<S>> {
        let listed = self.top_level_named(name)?;
        if listed.subcommands.is_empty() {
            return Some(listed);
        }
        Some(second().and_then(|name| self.subcommand_named(listed, name)).unwrap_or(listed))
    }

    pub fn lookup_args(&self, args: &[&[u8]]) -> Option<&Listed<S>> {
        self.lookup(args.first()?, || args.get(1).copied())
    }

    /// As `lookup_args`, but an unknown subcommand does not stand for its container.
    pub fn lookup_exactly(&self, args: &[&[u8]]) -> Option<&Listed<S>> {
        self.lookup_args(args).filter(|listed| listed.command.handler.is_some() || args.len() == 1)
    }

    /// Finds `get` or `config|get`, whatever clients must call it.
    pub fn with_full_name(&self, name: &[u8]) -> Option<&Listed<S>> {
        match memchr::memchr(b'|', name) {
            Some(bar) => self.subcommand_named(self.declared_as(&name[..bar])?, &name[bar + 1..]),
            None => self.declared_as(name),
        }
    }

    /// Commands and subcommands alike.
    pub fn all(&self) -> &[Listed<S>] {
        &self.listed
    }

    pub fn top_level(&self) -> &[Listed<S>] {
        &self.listed[..self.top_level]
    }

    pub fn subcommands(&self, parent: &Listed<S>) -> &[Listed<S>] {
        &self.listed[parent.subcommands.clone()]
    }

    #[inline(always)]
    fn top_level_named(&self, name: &[u8]) -> Option<&Listed<S>> {
        let mut candidates = name_slots(name).map_while(|slot| self.by_name[slot]).map(|id| &self[id]);
        candidates.find(|listed| listed.spelling.matches(name))
    }

    fn declared_as(&self, name: &[u8]) -> Option<&Listed<S>> {
        let is_it = |listed: &&Listed<S>| name.eq_ignore_ascii_case(listed.command.name.as_bytes());
        let usual = self.top_level_named(name).filter(|listed| listed.naming == Naming::AsDeclared);
        usual.or_else(|| self.top_level().iter().find(is_it))
    }

    fn subcommand_named(&self, parent: &Listed<S>, name: &[u8]) -> Option<&Listed<S>> {
        self.subcommands(parent).iter().find(|listed| listed.spelling.matches(name))
    }
}

impl<S> Index<CommandId> for CommandTable<S> {
    type Output = Listed<S>;

    #[inline]
    fn index(&self, id: CommandId) -> &Listed<S> {
        &self.listed[id.index()]
    }
}

/// A name in one word, which is all of it if it has no more than eight letters.
#[inline(always)]
fn ends(name: &[u8]) -> u64 {
    u64::from_le_bytes(match *name {
        [a, b, c, d, ..] => {
            let [w, x, y, z] = name.last_chunk().copied().unwrap_or_default();
            [a, b, c, d, w, x, y, z]
        }
        [a, b, c] => [a, b, c, 0, 0, 0, 0, 0],
        _ => [0; 8],
    })
}

/// A command's name, laid out to be compared with a client's spelling of it in a few instructions.
struct Spelling {
    name: Box<[u8]>,
    ends: u64,
    /// The bits of `ends` that only tell a letter's case.
    case_bits: u64,
}

impl Spelling {
    const CASE_BIT: u8 = b'a' ^ b'A';

    fn new(name: &[u8]) -> Self {
        let name = name.to_ascii_lowercase();
        let ends = ends(&name);
        let case_bits =
            ends.to_le_bytes().map(|byte| if byte.is_ascii_lowercase() { Self::CASE_BIT } else { 0 });
        Self { name: name.into(), ends, case_bits: u64::from_le_bytes(case_bits) }
    }

    #[inline(always)]
    fn matches(&self, name: &[u8]) -> bool {
        self.name.len() == name.len()
            && ends(name) | self.case_bits == self.ends
            && ((3..=8).contains(&name.len()) || self.name.eq_ignore_ascii_case(name))
    }
}

/// The slots to try for `name`, in order.
#[inline(always)]
fn name_slots(name: &[u8]) -> impl Iterator<Item = usize> {
    let hash = (ends(name) | u64::from_le_bytes([Spelling::CASE_BIT; 8])).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash >> (u64::BITS - NAME_SLOTS.ilog2())) as usize..).map(|slot| slot % NAME_SLOTS)
}

/// The first keys in fixed places, and those that carry straight on from them.
fn joined_strides<'a>(specs: impl Iterator<Item = &'a Keys>) -> Option<Stride> {
    specs.filter_map(Keys::stride).reduce(|joined, next| {
        let follows =
            joined.step == 1 && next.step == 1 && i16::from(next.first) == i16::from(joined.last) + 1;
        if follows { Stride { last: next.last, ..joined } } else { joined }
    })
}
