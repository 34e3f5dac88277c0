//! `CLIENT PAUSE`: putting requests off for a while.

use super::command::{Flag, Set};
use super::screen::Conditions;
use super::{ClientId, Context};
use crate::keyspace::Hold;
use crate::sys::UnixMillis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PauseScope {
    Writes,
    Everything,
}

#[derive(Default)]
pub struct Pause {
    active: Option<(PauseScope, UnixMillis)>,
    /// The server itself has stopped writes, whatever clients ask for.
    holds_writes: bool,
    /// In order of arrival.
    postponed: Vec<ClientId>,
}

impl Pause {
    pub fn postponed_count(&self) -> usize {
        self.postponed.len()
    }

    pub(super) fn end(&self) -> UnixMillis {
        self.active.map_or(UnixMillis::NEVER, |(_, until)| until)
    }

    pub(super) fn covers(&self, flags: Set<Flag>) -> bool {
        let writes = flags.contains(Flag::Write) || flags.contains(Flag::MayReplicate);
        let is_exempt = flags.contains(Flag::Controls);
        writes && self.holds_writes
            || self.active.is_some_and(|(scope, _)| writes || scope == PauseScope::Everything && !is_exempt)
    }

    pub(super) fn postpone(&mut self, client: ClientId) {
        self.postponed.push(client);
    }

    pub(super) fn forget(&mut self, client: ClientId) {
        self.postponed.retain(|&other| other != client);
    }
}

impl<S> Context<'_, S> {
    /// A pause that is in force already is never narrowed or shortened.
    pub fn pause(&mut self, scope: PauseScope, until: UnixMillis) {
        let (old_scope, old_until) = self.core.pause.active.unwrap_or((scope, until));
        self.core.pause.active = Some((scope.max(old_scope), until.max(old_until)));
        self.follow_pause();
    }

    pub fn unpause(&mut self) {
        self.core.pause.active = None;
        self.follow_pause();
        self.retry_postponed();
    }

    /// Stops writes so that replicas can catch up, or lets them go on.
    pub fn hold_writes(&mut self, are_held: bool) {
        if std::mem::replace(&mut self.core.pause.holds_writes, are_held) != are_held {
            self.follow_pause();
            self.retry_postponed();
        }
    }

    fn follow_pause(&mut self) {
        let is_paused = self.core.pause.active.is_some() || self.core.pause.holds_writes;
        self.core.conditions.set(Conditions::PAUSED, is_paused);
        // The data must stand still, so nothing is deleted for having expired either.
        self.db.hold_expiry(Hold::PAUSE, is_paused);
    }

    fn retry_postponed(&mut self) {
        self.core.pause.postponed.drain(..).for_each(|client| self.core.clients.resume(client));
    }
}
