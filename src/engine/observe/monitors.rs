//! `MONITOR`: clients that are shown every command.

use std::fmt::Write;

use crate::engine::command::{Flag, Listed};
use crate::engine::{ClientId, Context, Core, Modes};
use crate::resp::quote;

impl Core {
    pub fn set_monitoring(&mut self, client: ClientId, is_on: bool) {
        if self.clients[client].modes.contains(Modes::MONITORING) != is_on {
            self.clients[client].modes.set(Modes::MONITORING, is_on);
            self.observers.monitors.retain(|&other| other != client);
            self.observers.monitors.extend(is_on.then_some(client));
            self.update_observers();
        }
    }
}

impl<S> Context<'_, S> {
    /// Dispatch does this after a command. A script does it for itself, to come before its commands.
    #[inline]
    pub fn show_to_monitors(&mut self, client: ClientId, listed: &Listed<S>, args: &[&[u8]]) {
        if !self.core.observers.monitors.is_empty() && !listed.flags.contains(Flag::Admin) {
            let line = self.monitor_line(client, &super::redacted(listed, args));
            for &monitor in &self.core.observers.monitors {
                self.core.clients.reply_to(monitor).status(&line);
            }
        }
    }

    fn monitor_line(&self, client: ClientId, args: &[&[u8]]) -> String {
        let source = match self.core.socket_path_of(client) {
            _ if self.core.observers.script_client == Some(client) => "lua".into(),
            Some(path) => format!("unix:{path}"),
            None => self.core.address_of(client),
        };
        let (micros, db) = (self.host.now().0, self.db.selected().number());
        let mut line = format!("{}.{:06} [{db} {source}]", micros / 1_000_000, micros % 1_000_000);
        args.iter().for_each(|arg| _ = write!(line, " {}", quote(arg)));
        line
    }
}
