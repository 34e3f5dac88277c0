//! One run of a script. Whatever a script can set is kept here, so the next one does not inherit it.

use std::cell::{Cell, RefCell};

use super::convert::push_error;
use super::json;
use super::lua::{Fault, Lua, NOTHING, Outcome};
use super::registration::Function;
use crate::config::LogLevel;
use crate::engine::Reader;
use crate::resp::{Protocol, Reply};

/// The server, as a script sees it.
pub trait Host {
    /// Runs a command or refuses it, and writes one reply.
    fn execute(&mut self, args: &[&[u8]], reply: &mut Reply);

    /// Whether the script's user may run a command, or why that is no command.
    fn permits(&mut self, args: &[&[u8]]) -> Result<bool, &'static str>;

    /// Keeps the writes from now on from these readers of the write stream.
    fn exclude(&mut self, _readers: Reader) {}

    fn log(&mut self, level: LogLevel, message: &str);

    fn random(&mut self) -> u32;

    /// Called now and then while a script runs long. Gives the reason, if it must stop.
    fn poll(&mut self) -> Option<&'static str>;
}

/// Allocations that outlast a run, so that calling a command needs none.
#[derive(Default)]
pub struct Buffers {
    pub reply: Reply,
    pub text: Vec<u8>,
    /// Always empty between calls.
    pub args: Vec<&'static [u8]>,
}

impl Buffers {
    pub fn trim(&mut self) {
        const KEPT_BYTES_MAX: usize = 64 * 1024;
        self.reply.clear();
        self.text.clear();
        self.text.shrink_to(KEPT_BYTES_MAX);
    }
}

pub struct Run<'a> {
    pub host: RefCell<&'a mut dyn Host>,
    pub buffers: RefCell<&'a mut Buffers>,
    /// In which the script gets the replies to its commands.
    pub protocol: Cell<Protocol>,
    pub json: Cell<json::Settings>,
    /// The state of `math.random`, once the script has chosen a seed.
    pub seed: Cell<Option<u64>>,
    pub has_tuned_collector: Cell<bool>,
    /// What a library has registered so far. `None` unless one is being loaded.
    pub functions: RefCell<Option<Vec<Function>>>,
    pub error_position: Cell<Option<String>>,
    abort_reason: Cell<Option<&'static str>>,
}

impl<'a> Run<'a> {
    #[inline]
    pub fn new(host: &'a mut dyn Host, buffers: &'a mut Buffers) -> Self {
        Self {
            host: RefCell::new(host),
            buffers: RefCell::new(buffers),
            protocol: Cell::default(),
            json: Cell::default(),
            seed: Cell::default(),
            has_tuned_collector: Cell::default(),
            functions: RefCell::default(),
            error_position: Cell::default(),
            abort_reason: Cell::default(),
        }
    }

    pub fn abort(&self, reason: &'static str) {
        self.abort_reason.set(Some(reason));
    }

    pub fn is_aborted(&self) -> bool {
        self.abort_reason.get().is_some()
    }

    pub fn fail_if_aborted(&self, lua: &mut Lua) -> Result<(), Fault> {
        self.abort_reason.get().map_or(Ok(()), |reason| Err(raise(lua, reason)))
    }
}

/// Lets the host stop the script.
pub fn poll(lua: &mut Lua, run: &Run) -> Outcome {
    if !run.is_aborted() {
        run.abort_reason.set(run.host.borrow_mut().poll());
    }
    run.fail_if_aborted(lua).and(NOTHING)
}

/// An error in the shape of an error reply.
pub fn raise(lua: &mut Lua, message: &str) -> Fault {
    push_error(lua, format!("ERR {message}").as_bytes());
    Fault::Value
}
