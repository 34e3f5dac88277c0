//! Users, and what each may do.
//!
//! A [`User`] never changes: an edit makes a new one, which replaces the old in the list and in every
//! client that is logged in as it. So an edit that fails half-way has changed nothing.

mod commands;
mod enforce;
mod file;
mod log;
mod password;
mod selector;
mod user;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use enforce::{Denial, Obstacle};
pub use log::{Attempt, Denials, Reason, Setting};
pub use selector::Selector;
pub use user::{BadRule, RuleError, User, Vocabulary};

use crate::config::Config;

pub const DEFAULT_USER: &[u8] = b"default";

pub struct Users {
    /// In `by_name` too. Every turn of the loop asks for it.
    default: Arc<User>,
    by_name: BTreeMap<Box<[u8]>, Arc<User>>,
}

impl Users {
    /// Only the default user, who may do anything and has `requirepass` for a password.
    pub fn new(config: &Config) -> Self {
        let default =
            Arc::new(User::administrator(DEFAULT_USER).with_only_password(config.requirepass.as_ref()));
        Self { by_name: [(DEFAULT_USER.into(), Arc::clone(&default))].into(), default }
    }

    pub fn get(&self, name: &[u8]) -> Option<&Arc<User>> {
        self.by_name.get(name)
    }

    /// Whom a new connection is.
    pub fn default_user(&self) -> &Arc<User> {
        &self.default
    }

    /// In the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &User> {
        self.by_name.values().map(|user| &**user)
    }

    /// Returns whether it has replaced one.
    pub fn insert(&mut self, user: User) -> bool {
        let user = Arc::new(user);
        if user.name() == DEFAULT_USER {
            self.default = Arc::clone(&user);
        }
        self.by_name.insert(user.name().into(), user).is_some()
    }

    /// Returns whether there was such a user. The default one stays.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        name != DEFAULT_USER && self.by_name.remove(name).is_some()
    }
}
