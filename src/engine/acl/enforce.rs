//! Holding clients to their users' rights: at log-in, at each request, and when the rights change.

use std::sync::Arc;

use super::{Attempt, Reason, Setting, User};
use crate::engine::command::Listed;
use crate::engine::{ClientId, Context, Core, Error, Modes, Request, Topic};

/// In the order in which they are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Command,
    Key,
    Channel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    pub obstacle: Obstacle,
    /// The argument at fault.
    pub index: usize,
}

impl Denial {
    /// With the name of what was denied.
    pub fn explain<S>(self, user: &User, listed: &Listed<S>, args: &[&[u8]]) -> Vec<u8> {
        let (verb, noun) = match self.obstacle {
            Obstacle::Command => ("run", "command"),
            Obstacle::Key => ("access", "key"),
            Obstacle::Channel => ("access", "channel"),
        };
        let (before, after) = (format!(" has no permissions to {verb} the '"), format!("' {noun}"));
        [b"User ", user.name(), before.as_bytes(), self.object(listed, args), after.as_bytes()].concat()
    }

    fn object<'a, S>(self, listed: &'a Listed<S>, args: &[&'a [u8]]) -> &'a [u8] {
        if self.obstacle == Obstacle::Command { listed.full_name.as_bytes() } else { args[self.index] }
    }
}

/// When a request is checked, which decides the wording of its refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    Arrival,
    Commit,
    Script,
}

const WRONG_PASSWORD: Error = Error::new("WRONGPASS invalid username-password pair or user is disabled.");

impl Core {
    /// Whether a client may do nothing but log in.
    #[inline]
    pub fn must_log_in(&self, client: ClientId) -> bool {
        self.clients[client].modes.contains(Modes::ANONYMOUS) && !self.users.default_user().is_open()
    }

    /// Makes a client the default user, as when it connected.
    pub fn log_out(&mut self, client: ClientId) {
        let user = Arc::clone(self.users.default_user());
        self.clients[client].modes.set(Modes::ANONYMOUS, !user.is_open());
        self.clients[client].set_user(Some(user));
    }
}

impl<S> Context<'_, S> {
    /// `command` is what the log names as the object of a failure.
    pub fn log_in(
        &mut self,
        client: ClientId,
        name: &[u8],
        password: &[u8],
        command: &[u8],
    ) -> Result<(), Error> {
        let user = self.core.users.get(name).cloned();
        if !User::admits(user.as_deref(), password) {
            let setting = if self.core.nesting > 0 { Setting::Transaction } else { Setting::TopLevel };
            self.log_denial(client, Attempt::new(Reason::Password, setting, command, name));
            return Err(WRONG_PASSWORD);
        }
        self.become_user(client, user);
        Ok(())
    }

    /// Logs a client in as the user that its verified certificate names, if there is one.
    pub(in crate::engine) fn log_in_by_certificate(&mut self, client: ClientId, name: &[u8]) {
        match self.core.users.get(name).filter(|user| user.is_enabled()).cloned() {
            Some(user) => self.become_user(client, Some(user)),
            None => self.log_denial(client, Attempt::new(Reason::Certificate, Setting::TopLevel, name, name)),
        }
    }

    fn become_user(&mut self, client: ClientId, user: Option<Arc<User>>) {
        self.core.clients[client].modes.remove(Modes::ANONYMOUS);
        self.core.clients[client].set_user(user);
    }

    /// Checks a request that has arrived, or that is about to run again after blocking.
    #[inline]
    pub(in crate::engine) fn authorize(&mut self, client: ClientId, request: Request) -> Result<(), Error> {
        self.authorize_at(Moment::Arrival, client, request)
    }

    /// Checks a queued request again, since the rights may have changed.
    #[inline]
    pub fn authorize_commit(&mut self, client: ClientId, request: Request) -> Result<(), Error> {
        self.authorize_at(Moment::Commit, client, request)
    }

    #[inline]
    pub fn authorize_in_script(&mut self, client: ClientId, request: Request) -> Result<(), Error> {
        self.authorize_at(Moment::Script, client, request)
    }

    #[inline]
    fn authorize_at(&mut self, moment: Moment, client: ClientId, request: Request) -> Result<(), Error> {
        let (Some(user), Some(command)) = (self.core.clients[client].restrictions(), request.command) else {
            return Ok(());
        };
        let listed = &self.table[command];
        user.check(listed, request.args)
            .map_err(|denial| self.deny(moment, client, denial, listed, request.args))
    }

    #[cold]
    fn deny(
        &mut self,
        moment: Moment,
        id: ClientId,
        denial: Denial,
        listed: &Listed<S>,
        args: &[&[u8]],
    ) -> Error {
        let client = &self.core.clients[id];
        let user = client.restrictions().expect("it has just denied something");
        let (reason, brief, when_queued) = match denial.obstacle {
            Obstacle::Command => {
                (Reason::Command, denial.explain(user, listed, args), "execute the command or subcommand")
            }
            Obstacle::Key => {
                (Reason::Key, b"No permissions to access a key".into(), "touch the specified keys")
            }
            Obstacle::Channel => (
                Reason::Channel,
                b"No permissions to access a channel".into(),
                "access one of the channels used as arguments",
            ),
        };
        let (setting, error) = match moment {
            Moment::Arrival if client.transaction().is_none() => {
                (Setting::TopLevel, Error::quoting("NOPERM ", &brief, ""))
            }
            Moment::Arrival => (Setting::Transaction, Error::quoting("NOPERM ", &brief, "")),
            Moment::Script => (Setting::Script, Error::quoting("ERR ACL failure in script: ", &brief, "")),
            Moment::Commit => {
                let text = format!(
                    "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC \
                     call. This command is no longer allowed for the following reason: no permission to {when_queued}"
                );
                (Setting::Transaction, text.into())
            }
        };
        self.log_denial(id, Attempt::new(reason, setting, denial.object(listed, args), user.name()));
        error
    }

    fn log_denial(&mut self, client: ClientId, attempt: Attempt) {
        self.core.stats.denials[attempt.reason as usize] += 1;
        let description = self.describe_client(client);
        self.core.denials.add(attempt, description, self.db.now(), self.core.config.acllog_max_len);
    }

    /// Call it after changing the users. It closes the connections of those that are gone, and of
    /// subscribers who may listen no longer. `caller` gets its reply first.
    pub fn follow_users(&mut self, caller: ClientId) {
        let core = &mut *self.core;
        let is_outdated =
            |user: &Arc<User>| core.users.get(user.name()).is_none_or(|new| !Arc::ptr_eq(user, new));
        let outdated = core
            .clients
            .iter()
            .filter_map(|(id, client)| Some((id, client.user().filter(|user| is_outdated(user))?)));
        let successors: Vec<_> =
            outdated.map(|(id, user)| (id, core.users.get(user.name()).cloned())).collect();
        for (client, successor) in successors {
            let stays = successor.as_ref().is_some_and(|user| self.may_keep_listening(client, user));
            // The rest of a transaction that deletes its own user runs with no rights.
            let nobody = || Arc::new(User::new(b"", crate::config::ChannelAccess::None));
            self.core.clients[client].set_user(Some(successor.unwrap_or_else(nobody)));
            if !stays {
                self.dismiss(client, caller);
            }
        }
    }

    fn may_keep_listening(&self, client: ClientId, user: &User) -> bool {
        let may_keep =
            |topic| self.core.pubsub.subscriptions(client, topic).all(|name| user.may_listen_to(topic, name));
        Topic::ALL.into_iter().all(may_keep)
    }
}
