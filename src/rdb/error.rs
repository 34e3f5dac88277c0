//! Why a snapshot or a payload cannot be read.

use std::io;

#[derive(Debug, thiserror::Error)]
#[error("{cause} (at byte {offset})")]
pub struct ReadError {
    /// How far reading had come.
    pub offset: u64,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the data ends too early")]
    Truncated,
    #[error("the data does not start as an RDB file does")]
    NotRdb,
    #[error("RDB version {0} is not one that this release reads")]
    Version(u16),
    #[error("CRC error: the checksum does not match the data")]
    Checksum,
    #[error("{0} is not a known type of value")]
    UnknownType(u8),
    #[error("the data belongs to the module type '{0}', and Kermes has no modules")]
    Module(String),
    #[error("the data holds {0}, which Kermes cannot load")]
    Unsupported(&'static str),
    #[error("{0} is damaged")]
    Damaged(&'static str),
}

pub type Result<T> = std::result::Result<T, Cause>;

/// Fails unless a condition on `what` holds.
#[inline]
pub fn ensure(holds: bool, what: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Cause::Damaged(what)) }
}

pub trait OrDamaged<T> {
    fn or_damaged(self, what: &'static str) -> Result<T>;
}

impl<T> OrDamaged<T> for Option<T> {
    #[inline]
    fn or_damaged(self, what: &'static str) -> Result<T> {
        self.ok_or(Cause::Damaged(what))
    }
}
