//! `rename-command`. Only the table of commands can tell whether such a line is right.

use super::start_error::{Place, StartError};
use super::syntax::Secret;

#[derive(Clone, Debug)]
pub struct Rename {
    /// Either name may serve as a password, since a command can be renamed twice.
    pub old: Secret,
    /// Empty to turn the command off.
    pub new: Secret,
    pub(super) place: Place,
}

impl Rename {
    pub fn fault(&self, reason: &'static str) -> StartError {
        StartError::new(&self.place, reason)
    }
}
