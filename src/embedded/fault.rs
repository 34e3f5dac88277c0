use std::num::NonZeroU64;
use std::time::Duration;

use crate::engine::{self, Symptom};

/// Something that goes wrong with matching commands, from [`Server::inject`](super::Server::inject)
/// until [`Server::clear_faults`](super::Server::clear_faults).
///
/// `commands` is a name such as `get` or `config|set`, or a pattern such as `h*`, in any letter case.
/// It is matched against what clients send, not against what scripts call.
///
/// ```
/// use kermes::{Fault, Server};
/// use redis::TypedCommands;
///
/// let server = Server::start()?;
/// let mut redis = redis::Client::open(server.url())?.get_connection()?;
/// server.inject(Fault::error("set", "OOM no room").on_keys("cart:*").once())?;
///
/// assert!(redis.set("user:1", "alice").is_ok());
/// assert_eq!(redis.set("cart:1", "tea").unwrap_err().code(), Some("OOM"));
/// assert!(redis.set("cart:1", "tea").is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault(pub(super) engine::Fault);

impl Fault {
    /// The command does not run, and is answered with `error`, which starts with a code such as `ERR`.
    pub fn error(commands: &str, error: &str) -> Self {
        Self::new(commands, Symptom::Error(error.to_owned().into()))
    }

    /// The command runs, and its reply comes late by `delay` of real time. Other clients are not held up.
    pub fn delay(commands: &str, delay: Duration) -> Self {
        Self::new(commands, Symptom::Delay(delay))
    }

    /// The command does not run, and its connection closes.
    pub fn disconnect(commands: &str) -> Self {
        Self::new(commands, Symptom::Disconnection)
    }

    fn new(commands: &str, symptom: Symptom) -> Self {
        Self(engine::Fault { symptom, commands: commands.as_bytes().into(), keys: None, times: None })
    }

    /// Strikes only commands with a key that matches `pattern`, which is as for `KEYS`.
    pub fn on_keys(self, pattern: &str) -> Self {
        Self(engine::Fault { keys: Some(pattern.as_bytes().into()), ..self.0 })
    }

    /// Ends after its first strike. Inject it several times for as many.
    pub fn once(self) -> Self {
        Self(engine::Fault { times: Some(NonZeroU64::MIN), ..self.0 })
    }
}
