//! What tests can do to a server: move its clock, and make it misbehave.

mod clock;
mod faults;

use std::time::Duration;

pub use clock::Clock;
pub use faults::{Fault, Faults, Symptom};

use super::{ClientId, Context};
use crate::config::Config;

/// The host's part in that. Its durations are real, whatever the clock says, as clients' time-outs are.
pub trait Rig {
    /// The source of [`Host::now`](super::Host::now).
    fn clock(&mut self) -> &mut Clock;

    /// The settings that the server was started with.
    fn first_config(&self) -> &Config;

    /// Sends the client nothing for a while.
    fn delay_replies(&mut self, client: ClientId, delay: Duration);

    /// Refuses new connections, for ever unless a duration is given.
    fn stop_listening(&mut self, duration: Option<Duration>);

    /// Undoes that. An error is the reason why it cannot.
    fn listen_again(&mut self, config: &Config) -> Result<(), String>;
}

impl<S> Context<'_, S> {
    pub fn expel_all_but(&mut self, spared: Option<ClientId>) {
        let others = self.core.clients.iter().map(|(id, _)| id).filter(|&id| Some(id) != spared);
        others.collect::<Vec<_>>().into_iter().for_each(|id| self.expel(id));
    }
}
