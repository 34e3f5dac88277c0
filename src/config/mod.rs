//! The settings. Nothing here knows who reads them.
//!
//! `table` declares each setting once, and that row drives [`Config`], files, the command line,
//! `CONFIG GET`, `CONFIG SET`, `CONFIG REWRITE` and the reference in `docs/configuration.md`.

mod change;
mod checks;
mod choices;
mod command_line;
mod embedded;
mod events;
mod lists;
mod loader;
mod rename;
mod rewrite;
mod setting;
mod start_error;
mod supervisor;
mod syntax;
mod table;
#[cfg(test)]
pub(crate) mod tests;
mod title;
mod users;

pub use change::ChangeError;
pub use choices::{
    AppendFsync, ChannelAccess, ClientCertificates, DisklessLoad, EndpointType, LogLevel, MaxmemoryPolicy,
    OomScoreMode, PayloadChecks, Permission, PropagationErrors, ShutdownOptions, SlotStatistics, Supervisor,
    SyslogFacility, UserField,
};
pub use command_line::{Invocation, USAGE, parse_command_line};
pub use events::KeyspaceEvents;
pub use lists::{BindAddress, OutputLimit, OutputLimits, PrimaryAddress, SavePoint};
pub use rewrite::Scope;
pub use setting::{Flags, Setting, Support};
pub use start_error::StartError;
pub use syntax::{MemoryShare, Secret, parse_size};
pub use table::{Config, SETTINGS};
pub use users::UserLine;

impl Config {
    /// The most that one command may build from a length, an offset or a count. The setting alone
    /// could allow what no machine can allocate, and what no request could write again.
    pub fn string_bytes_max(&self) -> usize {
        self.proto_max_bulk_len.min(u32::MAX as usize)
    }
}
