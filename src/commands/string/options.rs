//! The options that `SET`, `MSETEX` and `GETEX` share.

use super::compare::Comparison;
use crate::commands::prelude::*;
use crate::commands::support::time::TimeForm;

/// Whose options are being read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allowed {
    Set,
    Msetex,
    Getex,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// `NX`
    Missing,
    /// `XX`
    Existing,
}

#[derive(Clone, Copy)]
pub enum Lifetime<'a> {
    /// The time is not read yet, since errors of syntax come first.
    Until(TimeForm, &'a [u8]),
    Keep,
    Persist,
}

#[derive(Clone, Copy, Default)]
pub struct WriteOptions<'a> {
    pub presence: Option<Presence>,
    pub comparison: Option<(Comparison, &'a [u8])>,
    pub lifetime: Option<Lifetime<'a>>,
    pub returns_old: bool,
}

impl<'a> WriteOptions<'a> {
    /// An option may be repeated, and the last counts, but not joined by a rival.
    #[inline(always)]
    pub fn parse(args: &'a [&'a [u8]], allowed: Allowed) -> Result<Self, Error> {
        let (mut parsed, mut options) = (Self::default(), Options::new(args));
        while let Some(option) = options.keyword() {
            if !parsed.accept(&option, &mut options, allowed)? {
                return Err(Error::SYNTAX);
            }
        }
        Ok(parsed)
    }

    #[inline]
    fn accept(&mut self, option: &[u8], options: &mut Options<'a>, allowed: Allowed) -> Result<bool, Error> {
        if let Some(form) = TimeForm::named(option) {
            return Ok(self.set_lifetime(Lifetime::Until(form, options.value()?)));
        }
        Ok(match (option, allowed) {
            (b"NX", Allowed::Set | Allowed::Msetex) => {
                self.presence.replace(Presence::Missing) != Some(Presence::Existing)
            }
            (b"XX", Allowed::Set | Allowed::Msetex) => {
                self.presence.replace(Presence::Existing) != Some(Presence::Missing)
            }
            (b"KEEPTTL", Allowed::Set | Allowed::Msetex) => self.set_lifetime(Lifetime::Keep),
            (b"PERSIST", Allowed::Getex) => self.set_lifetime(Lifetime::Persist),
            (b"GET", Allowed::Set) => {
                self.returns_old = true;
                true
            }
            (_, Allowed::Set) => {
                let comparison = Comparison::named(option).ok_or(Error::SYNTAX)?;
                let old = self.comparison.replace((comparison, options.value()?));
                self.presence.is_none() && old.is_none_or(|(old, _)| old == comparison)
            }
            _ => false,
        })
    }

    /// Returns whether it is of the same sort as any before it.
    #[inline]
    fn set_lifetime(&mut self, new: Lifetime<'a>) -> bool {
        match (self.lifetime.replace(new), new) {
            (Some(Lifetime::Until(old, _)), Lifetime::Until(new, _)) => old == new,
            (None, _)
            | (Some(Lifetime::Keep), Lifetime::Keep)
            | (Some(Lifetime::Persist), Lifetime::Persist) => true,
            _ => false,
        }
    }
}
