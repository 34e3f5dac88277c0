//! The RDB format, of snapshots and of the payloads of `DUMP`. It knows nothing of files or sockets.
//!
//! ```text
//! snapshot   | REDIS0011 | aux ... | function ... | select, sizes, key ... | ... | end | CRC-64 |
//! key        | deadline? | idle time or frequency? | type | name | value |
//! payload    | type | value | version: u16 | CRC-64 |
//! ```
//!
//! Whatever is read is checked in full, so that no command ever meets a malformed value.
//! `docs/file-formats.md` says which versions are read and written.

mod error;
mod format;
mod payload;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use error::{Cause, ReadError};
pub use payload::{Checksum, Payload, dump_functions, dump_value, restore_functions, serialized_len};
pub use read::{Item, Reader};
pub use write::{Extras, write_snapshot};

use crate::config::Config;

#[derive(Clone, Copy)]
pub struct Options {
    pub compress: bool,
    /// Of a snapshot. A payload always has one.
    pub checksum: bool,
}

impl Options {
    pub fn new(config: &Config) -> Self {
        Self { compress: config.rdbcompression, checksum: config.rdbchecksum }
    }
}
