use std::fmt::Display;

use crate::engine;

/// Why a [`Server`](super::Server) did not start, or did not do as it was told.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is unknown, has a bad value, or cannot work within another program.
    #[error("{0}")]
    Setting(String),
    /// The server could not listen, or could not load its files.
    #[error("{0}")]
    Start(String),
    /// A control cannot be carried out, for this reason.
    #[error("{0}")]
    Refused(String),
    /// A client has shut the server down, or it has panicked.
    #[error("the server has stopped")]
    Stopped,
}

impl Error {
    pub(super) fn start(cause: impl Display) -> Self {
        Self::Start(cause.to_string())
    }

    pub(super) fn refused(error: &engine::Error) -> Self {
        let text = String::from_utf8_lossy(error.text());
        Self::Refused(text.strip_prefix("ERR ").unwrap_or(&text).into())
    }
}
