//! Making chosen requests go wrong.

use std::num::NonZeroU64;
use std::time::Duration;

use crate::collections::Glob;
use crate::engine::command::{Flag, Listed};
use crate::engine::{Conditions, Context, Error, Request};

#[derive(Clone, Debug)]
pub enum Symptom {
    /// The command does not run, and this is its reply.
    Error(Error),
    /// The command runs, and its reply is this late.
    Delay(Duration),
    /// The command does not run, and its connection closes.
    Disconnection,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub symptom: Symptom,
    /// A pattern for a name such as `get`, `config` or `config|set`.
    pub commands: Box<[u8]>,
    /// A pattern that one of the request's keys must match.
    pub keys: Option<Box<[u8]>>,
    /// How many more requests it strikes, if not all.
    pub times: Option<NonZeroU64>,
}

impl Fault {
    fn matches<S>(&self, listed: &Listed<S>, args: &[&[u8]]) -> bool {
        let commands = Glob::ignoring_case(&self.commands);
        let has_key = |pattern: &[u8]| {
            let (pattern, keys) = (Glob::new(pattern), listed.command.find_keys(args).unwrap_or_default());
            keys.into_iter().any(|(index, _)| pattern.matches(args[index]))
        };
        (commands.matches(args[0]) || commands.matches(listed.full_name.as_bytes()))
            && self.keys.as_deref().is_none_or(has_key)
    }
}

/// Oldest first, which is the order in which they are tried.
#[derive(Default)]
pub struct Faults(Vec<Fault>);

impl<S> Context<'_, S> {
    pub fn inject(&mut self, fault: Fault) {
        self.core.faults.0.push(fault);
        self.core.conditions.insert(Conditions::FAULTS);
    }

    pub fn clear_faults(&mut self) {
        self.core.faults = Faults::default();
        self.core.conditions.remove(Conditions::FAULTS);
    }

    /// Uses up one strike of the first fault that matches a request.
    #[cold]
    pub(in crate::engine) fn strike(&mut self, request: Request) -> Option<Symptom> {
        let (listed, _) = self.admit(request).filter(|(listed, _)| !listed.flags.contains(Flag::Controls))?;
        let faults = &mut self.core.faults.0;
        let index = faults.iter().position(|fault| fault.matches(listed, request.args))?;
        let symptom = faults[index].symptom.clone();
        match faults[index].times.map(|times| NonZeroU64::new(times.get() - 1)) {
            Some(None) => drop(faults.remove(index)),
            left => faults[index].times = left.flatten(),
        }
        self.core.conditions.set(Conditions::FAULTS, !faults.is_empty());
        Some(symptom)
    }
}
