//! What the system hears of a server that has a process to itself: its title, and its progress.

use std::env;

use rustix::process::{Signal, getpid, kill_process};

use crate::config::{Config, Supervisor};
use crate::engine::Core;
use crate::sys;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Milestone {
    Loading,
    Ready,
    Stopping,
}

pub fn tell_supervisor(milestone: Milestone, Core { config, log, .. }: &Core) {
    let outcome = match config.supervised.in_force() {
        Supervisor::Systemd => {
            let state = match milestone {
                Milestone::Loading => "STATUS=Loading the data\n",
                Milestone::Ready => "STATUS=Ready to accept connections\nREADY=1\n",
                Milestone::Stopping => "STOPPING=1\n",
            };
            sys::send_datagram(&env::var_os(Supervisor::SYSTEMD_SOCKET).unwrap_or_default(), state)
        }
        // Upstart takes a stop for the sign of readiness, and then lets the process go on.
        Supervisor::Upstart if milestone == Milestone::Ready => {
            kill_process(getpid(), Signal::STOP).map_err(Into::into)
        }
        Supervisor::No if milestone == Milestone::Loading => {
            if matches!(config.supervised, Supervisor::Systemd | Supervisor::Upstart) {
                log.warning(format_args!("{} supervision requested, but not found", config.supervised));
            }
            Ok(())
        }
        _ => Ok(()),
    };
    if let Err(error) = outcome {
        log.warning(format_args!("Could not notify the supervisor: {error}"));
    }
}

/// Each starts as Redis's does, which is what log scanners look for.
pub fn warn_if_open(Core { config, log, users, .. }: &Core) {
    if users.default_user().is_open() && (config.port, config.tls_port) != (0, 0) {
        let is_everywhere = config.bind.iter().any(|it| matches!(&*it.host, "*" | "::*" | "0.0.0.0" | "::"));
        let exposure = match (config.protected_mode, is_everywhere) {
            (true, _) => ", so any local client can do anything",
            (false, true) => " and is not protected by network restrictions",
            (false, false) => ", so anyone who reaches a configured network interface can do anything",
        };
        log.warning(format_args!("WARNING: Redis does not require authentication{exposure}"));
    }
}

pub fn show_title(config: &Config) {
    sys::set_title(|program| config.title(program).expect("the template has been checked"));
}
