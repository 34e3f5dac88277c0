//! Finding out which service manager has started the process.

use std::env;

use super::Supervisor;

impl Supervisor {
    /// The variable that names the socket on which systemd listens to its services.
    pub const SYSTEMD_SOCKET: &str = "NOTIFY_SOCKET";

    /// The manager that this setting asks for, if the environment shows that it is there. Never `Auto`.
    pub fn in_force(self) -> Self {
        let signs = [(Self::Upstart, "UPSTART_JOB"), (Self::Systemd, Self::SYSTEMD_SOCKET)];
        let mut wanted = signs.into_iter().filter(|&(manager, _)| self == manager || self == Self::Auto);
        wanted.find(|(_, variable)| env::var_os(variable).is_some()).map_or(Self::No, |(manager, _)| manager)
    }
}
