//! What the commands that run the server have in common.

use crate::commands::prelude::*;
use crate::config::Permission;
use crate::engine::command::Flag;

pub const ADMIN: &[Flag] = &[Admin, NoScript, Loading, Stale];

/// Whether a setting such as `enable-debug-command` lets this client through.
pub fn permits(permission: Permission, call: &Call) -> bool {
    match permission {
        Permission::No => false,
        Permission::Yes => true,
        Permission::Local => call.core.clients[call.client].peer.is_local(),
    }
}

/// For a command that has such a setting.
pub fn require(permission: Permission, command: &str, call: &Call) -> Outcome {
    let refusal = || {
        let text = format!(
            "ERR {} command not allowed. If the enable-{command}-command option is set to \"local\", you can run \
             it from a local connection, otherwise you need to set this option in the configuration file, and \
             then restart the server.",
            command.to_ascii_uppercase()
        );
        text.into()
    };
    permits(permission, call).then_some(()).ok_or_else(refusal)
}
