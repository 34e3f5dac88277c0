//! Where a command's keys are among its arguments: Redis's key specifications.

use std::iter::StepBy;
use std::ops::Range;

use super::{KeyFlag, Set};
use crate::collections::parse_integer;

/// The index of each key among the arguments, and what is done to it.
pub type FoundKeys = Vec<(usize, Set<KeyFlag>)>;
pub type KeyFinder = fn(&[&[u8]]) -> Option<FoundKeys>;

#[derive(Clone, Copy, Debug)]
pub struct Keys {
    pub flags: Set<KeyFlag>,
    pub begin: Begin,
    pub find: Find,
}

/// Where the search for keys starts.
#[derive(Clone, Copy, Debug)]
pub enum Begin {
    Index(u8),
    /// After `word`, which is looked for from `from` on, or backwards if that is negative.
    Keyword {
        word: &'static str,
        from: i8,
    },
    Unknown,
}

/// Which arguments from there on are keys.
#[derive(Clone, Copy, Debug)]
pub enum Find {
    /// Up to `last` more, or to the end if that is negative. With a `limit` of 2, only the first half.
    Range {
        last: i8,
        step: u8,
        limit: u8,
    },
    /// The first argument says how many follow it.
    Counted {
        step: u8,
    },
    Unknown,
}

impl Keys {
    /// One key.
    pub const fn at(index: u8, flags: &[KeyFlag]) -> Self {
        Self::range(index, 0, 1, flags)
    }

    /// Every argument from `index` on.
    pub const fn from(index: u8, flags: &[KeyFlag]) -> Self {
        Self::range(index, -1, 1, flags)
    }

    pub const fn range(index: u8, last: i8, step: u8, flags: &[KeyFlag]) -> Self {
        Self::new(Begin::Index(index), Find::Range { last, step, limit: 0 }, flags)
    }

    /// A count at `index`, then that many keys.
    pub const fn counted(index: u8, flags: &[KeyFlag]) -> Self {
        Self::new(Begin::Index(index), Find::Counted { step: 1 }, flags)
    }

    pub const fn new(begin: Begin, find: Find, flags: &[KeyFlag]) -> Self {
        Self { flags: KeyFlag::set(flags), begin, find }
    }

    /// The same keys, if their places do not depend on what the arguments say.
    pub fn stride(&self) -> Option<Stride> {
        match (self.begin, self.find) {
            (Begin::Index(first), Find::Range { last, step, .. }) => {
                Some(Stride { first, last: if last < 0 { last } else { first as i8 + last }, step })
            }
            _ => None,
        }
    }

    /// `None` if the arguments promise keys that are not there.
    pub fn positions(&self, args: &[&[u8]]) -> Option<StepBy<Range<usize>>> {
        let Some(start) = self.start(args) else { return Some((0..0).step_by(1)) };
        let (range, step) = match self.find {
            Find::Range { last: last @ 0.., step, .. } => (start..start + last as usize + 1, step),
            Find::Range { last, step, limit } => {
                let span = args.len().checked_sub(start)? / usize::from(limit.max(1));
                (start..(start + span + 1).checked_sub(last.unsigned_abs().into())?, step)
            }
            Find::Counted { step } => {
                let count = usize::try_from(parse_integer(args.get(start)?)?).ok()?;
                (start + 1..count.checked_mul(step.into())?.checked_add(start + 1)?, step)
            }
            Find::Unknown => (0..0, 1),
        };
        (range.end <= args.len()).then(|| range.step_by(step.into()))
    }

    fn start(&self, args: &[&[u8]]) -> Option<usize> {
        match self.begin {
            Begin::Index(index) => Some(index.into()),
            Begin::Keyword { word, from } => {
                let is_word = |&index: &usize| args[index].eq_ignore_ascii_case(word.as_bytes());
                let found = match usize::try_from(from) {
                    Ok(from) => (from..args.len().saturating_sub(1)).find(is_word),
                    Err(_) => (1..=args.len().checked_sub(from.unsigned_abs().into())?).rfind(is_word),
                };
                found.map(|index| index + 1)
            }
            Begin::Unknown => None,
        }
    }
}

/// Which arguments are channels.
#[derive(Clone, Copy, Debug)]
pub enum Channels {
    First,
    All,
}

impl Channels {
    pub fn indices(self, arg_count: usize) -> Range<usize> {
        match self {
            Self::First => 1..2,
            Self::All => 1..arg_count,
        }
    }
}

/// Every `step`th argument from `first` to `last`, which counts from the end if it is negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    pub first: u8,
    pub last: i8,
    pub step: u8,
}

impl Stride {
    /// Calls `visit` with the chosen indices, among the arguments of one request.
    #[inline(always)]
    pub fn for_each(self, args: Range<usize>, mut visit: impl FnMut(usize)) {
        let end = match usize::try_from(self.last) {
            Ok(last) => args.end.min(args.start + last + 1),
            Err(_) => (args.end + 1).saturating_sub(self.last.unsigned_abs().into()),
        };
        let mut index = args.start + usize::from(self.first);
        while index < end {
            visit(index);
            index += usize::from(self.step);
        }
    }
}
