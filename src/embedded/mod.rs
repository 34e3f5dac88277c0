//! A server on a thread of the program that uses it: the library's public face.

mod error;
mod fault;
mod settings;

use std::fmt;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

pub use error::Error;
pub use fault::Fault;
use socket2::Socket;

use crate::commands::Directive;
use crate::config::Config;
use crate::server::{self, Remote};

/// The limits on nesting in scripts assume as much as a process's first thread has.
const STACK_BYTES: usize = 8 << 20;

/// A server that runs in this process until it is dropped.
///
/// Servers share nothing, so each test can have its own. One installs no allocator and no signal
/// handler, never forks, and logs nothing and touches no file unless it is asked to.
///
/// ```
/// use std::time::Duration;
///
/// use redis::TypedCommands;
///
/// let server = kermes::Server::start()?;
/// let mut redis = redis::Client::open(server.url())?.get_connection()?;
/// redis.set_ex("session", "alice", 3600)?;
/// server.advance(Duration::from_secs(3600))?;
/// assert_eq!(redis.get("session")?, None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Each control returns once it has taken effect. It fails with [`Error::Stopped`] after a `SHUTDOWN`
/// or a panic, and with [`Error::Refused`] while a script keeps the server busy.
pub struct Server {
    url: String,
    port: u16,
    // The server is told to stop, its thread is awaited, and then its port is let go.
    remote: Remote,
    _thread: Thread,
    _reservation: Option<Socket>,
}

/// Dropping it waits for the thread.
struct Thread(Option<JoinHandle<()>>);

impl Server {
    /// Starts an empty server on a free port of `127.0.0.1`, and returns once it answers.
    pub fn start() -> Result<Self, Error> {
        Self::launch(&[])
    }

    /// As [`start`](Self::start), with settings by their names in `redis.conf`.
    ///
    /// ```
    /// let server = kermes::Server::start_with([("notify-keyspace-events", "Ex"), ("databases", "4")])?;
    ///
    /// let refusal = kermes::Server::start_with([("daemonize", "yes")]).unwrap_err();
    /// assert!(refusal.to_string().contains("the process belongs to the program"));
    /// # Ok::<(), kermes::Error>(())
    /// ```
    pub fn start_with(
        settings: impl IntoIterator<Item = (impl fmt::Display, impl fmt::Display)>,
    ) -> Result<Self, Error> {
        let pairs = settings.into_iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Self::launch(&Vec::from_iter(pairs))
    }

    fn launch(pairs: &[(String, String)]) -> Result<Self, Error> {
        let (config, reservation) = settings::configure(pairs)?;
        let (url, port) = (settings::url(&config), config.port);
        let (reporter, report) = mpsc::sync_channel(1);
        let thread = thread::Builder::new().name("kermes".into()).stack_size(STACK_BYTES);
        let thread = Thread(Some(thread.spawn(move || serve(config, &reporter)).map_err(Error::start)?));
        let remote = report.recv().or(Err(Error::Stopped))??;
        Ok(Self { url, port, remote, _thread: thread, _reservation: reservation })
    }

    /// Where clients connect, as in `redis://127.0.0.1:41873`. It holds no password.
    ///
    /// With `port 0`, it names the TLS port or the Unix socket.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The TCP port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Stops the clock.
    pub fn freeze(&self) -> Result<(), Error> {
        self.direct(Directive::Freeze)
    }

    /// Lets the clock run on from where it stands.
    pub fn resume(&self) -> Result<(), Error> {
        self.direct(Directive::Resume)
    }

    /// Moves the clock forward, frozen or not.
    ///
    /// Before this returns, the keys and fields whose deadlines it reaches have expired, their events
    /// have been sent, and blocked clients whose time is up have been answered.
    pub fn advance(&self, step: Duration) -> Result<(), Error> {
        self.direct(Directive::Advance(step))
    }

    /// Sets the clock to any time from 1970 to 9999, with the effects of [`advance`](Self::advance).
    ///
    /// ```
    /// use std::time::{Duration, SystemTime};
    ///
    /// let server = kermes::Server::start()?;
    /// server.freeze()?;
    /// server.set_time(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000))?;
    ///
    /// let mut redis = redis::Client::open(server.url())?.get_connection()?;
    /// let id: String = redis::cmd("XADD").arg(&["events", "*", "kind", "login"]).query(&mut redis)?;
    /// assert_eq!(id, "1700000000000-0");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_time(&self, time: SystemTime) -> Result<(), Error> {
        let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH);
        let too_early = |_| Error::Refused("the clock cannot go before the year 1970".into());
        self.direct(Directive::SetTime(since_epoch.map_err(too_early)?))
    }

    /// Makes the random choices repeatable: the same seed and the same commands give the same replies.
    pub fn seed(&self, seed: u64) -> Result<(), Error> {
        self.direct(Directive::Seed(seed))
    }

    /// Makes some commands go wrong. If several faults match a command, the oldest strikes.
    pub fn inject(&self, fault: Fault) -> Result<(), Error> {
        self.direct(Directive::Inject(fault.0))
    }

    /// Ends every [`Fault`].
    pub fn clear_faults(&self) -> Result<(), Error> {
        self.direct(Directive::ClearFaults)
    }

    /// Closes every connection and refuses new ones. The data stays.
    pub fn take_down(&self) -> Result<(), Error> {
        self.direct(Directive::TakeDown(None))
    }

    /// Accepts connections again, on the same port.
    pub fn bring_up(&self) -> Result<(), Error> {
        self.direct(Directive::BringUp)
    }

    /// Closes every connection, and makes the server a new and empty one on the same port, with the
    /// settings that it was started with and the real time.
    pub fn reset(&self) -> Result<(), Error> {
        self.direct(Directive::Reset)
    }

    /// Keeps a copy of all keys and functions in memory, in the place of any other with this name.
    ///
    /// ```
    /// use redis::TypedCommands;
    ///
    /// let server = kermes::Server::start()?;
    /// let mut redis = redis::Client::open(server.url())?.get_connection()?;
    /// redis.set("stock", 10)?;
    /// server.checkpoint("stocked")?;
    /// redis.decr("stock", 3)?;
    /// server.roll_back("stocked")?;
    /// assert_eq!(redis.get_int("stock")?, Some(10));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn checkpoint(&self, name: &str) -> Result<(), Error> {
        self.direct(Directive::Checkpoint(name.as_bytes().into()))
    }

    /// Replaces all keys and functions with those of a [`checkpoint`](Self::checkpoint), which stays.
    /// Connections stay too, and the clock does not go back.
    pub fn roll_back(&self, name: &str) -> Result<(), Error> {
        self.direct(Directive::RollBack(name.as_bytes().into()))
    }

    fn direct(&self, directive: Directive) -> Result<(), Error> {
        self.remote.send(directive).ok_or(Error::Stopped)?.map_err(|error| Error::refused(&error))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Server").field("url", &self.url).finish_non_exhaustive()
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // A panic there has been reported already.
        _ = self.0.take().map(JoinHandle::join);
    }
}

/// Reports the remote once the data is loaded, or else the reason why it never will be.
fn serve(config: Config, reporter: &SyncSender<Result<Remote, Error>>) {
    let outcome = server::Server::bind(config).and_then(|mut server| {
        let remote = server.embed();
        server.run(|| _ = reporter.send(Ok(remote)))
    });
    if let Err(error) = outcome {
        _ = reporter.send(Err(Error::start(error)));
    }
}
