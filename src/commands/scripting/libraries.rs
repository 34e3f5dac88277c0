//! The libraries of functions. A change is made whole or not at all.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rand::Rng as _;

use super::{Interpreter, shebang};
use crate::config::LogLevel;
use crate::engine::{Core, Error};
use crate::resp::Reply;
use crate::script::{Function, Host, Kind};
use crate::sys::Ticks;

type Name = Box<[u8]>;

#[derive(Default)]
pub struct Libraries {
    pub interpreter: Interpreter,
    by_name: BTreeMap<Name, Library>,
    /// By their names in lower case.
    functions: HashMap<Name, Arc<Function>>,
}

pub struct Library {
    pub source: Box<[u8]>,
    pub functions: Vec<Arc<Function>>,
}

/// What becomes of the libraries that are there already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Append,
    Replace,
    Flush,
}

impl Libraries {
    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    pub fn function_count(&self) -> usize {
        self.functions.len()
    }

    pub fn sources(&self) -> Vec<Vec<u8>> {
        self.by_name.values().map(|library| library.source.to_vec()).collect()
    }

    /// Adds a library from a snapshot. It has loaded in time before, so it is not hurried now.
    pub fn load_saved(&mut self, source: &[u8], core: &mut Core) -> Result<(), Error> {
        self.load(source, Policy::Replace, Duration::MAX, core).map(drop)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Name, &Library)> + Clone {
        self.by_name.iter()
    }

    pub(super) fn function(&self, name: &[u8]) -> Option<&Arc<Function>> {
        if name.iter().any(u8::is_ascii_uppercase) {
            self.functions.get(&*name.to_ascii_lowercase())
        } else {
            self.functions.get(name)
        }
    }

    /// Returns the library's name.
    pub(super) fn load(
        &mut self,
        source: &[u8],
        policy: Policy,
        time_max: Duration,
        core: &mut Core,
    ) -> Result<Name, Error> {
        let (name, _) = shebang::of_library(source)?;
        if policy == Policy::Append && self.by_name.contains_key(&name) {
            return Err(Error::quoting("ERR Library '", &name, "' already exists"));
        }
        self.restore(&[source], policy, time_max, core).map(|()| name)
    }

    pub(super) fn restore(
        &mut self,
        sources: &[impl AsRef<[u8]>],
        policy: Policy,
        time_max: Duration,
        core: &mut Core,
    ) -> Result<(), Error> {
        let mut new = BTreeMap::new();
        let compiled =
            sources.iter().try_for_each(|source| self.compile(source.as_ref(), &mut new, time_max, core));
        if let Err(error) = compiled.and_then(|()| self.check_names(&new, policy)) {
            new.values().for_each(|library| self.release(library));
            return Err(error);
        }
        let doomed: Vec<Name> =
            if policy == Policy::Flush { self.by_name.keys() } else { new.keys() }.cloned().collect();
        doomed.iter().for_each(|name| _ = self.remove(name));
        for (name, library) in new {
            self.functions
                .extend(library.functions.iter().map(|function| (key_of(function), function.clone())));
            self.by_name.insert(name, library);
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> Option<Library> {
        let library = self.by_name.remove(name)?;
        library.functions.iter().for_each(|function| _ = self.functions.remove(&key_of(function)));
        self.release(&library);
        Some(library)
    }

    fn release(&mut self, library: &Library) {
        if let Some(vm) = &mut self.interpreter.vm {
            library.functions.iter().for_each(|function| vm.release(function.code));
        }
    }

    fn compile(
        &mut self,
        source: &[u8],
        new: &mut BTreeMap<Name, Library>,
        time_max: Duration,
        core: &mut Core,
    ) -> Result<(), Error> {
        let (name, code) = shebang::of_library(source)?;
        if new.contains_key(&name) {
            return Err(Error::quoting("ERR Library '", &name, "' already exists"));
        }
        let (vm, started) = (self.interpreter.get(Kind::Function, &core.config), core.timer.read());
        let functions = vm.load_library(code, &mut Loader { core, started, time_max })?;
        if functions.is_empty() {
            return Err(Error::new("ERR No functions registered"));
        }
        new.insert(
            name,
            Library { source: source.into(), functions: functions.into_iter().map(Arc::new).collect() },
        );
        Ok(())
    }

    fn check_names(&self, new: &BTreeMap<Name, Library>, policy: Policy) -> Result<(), Error> {
        let mut freed = HashSet::new();
        for (name, old) in new.keys().filter_map(|name| self.by_name.get_key_value(name)) {
            if policy == Policy::Append {
                return Err(Error::quoting("ERR Library ", name, " already exists"));
            }
            freed.extend(old.functions.iter().map(|function| key_of(function)));
        }
        let mut claimed = HashSet::new();
        for function in new.values().flat_map(|library| &library.functions) {
            let key = key_of(function);
            let is_taken =
                policy != Policy::Flush && self.functions.contains_key(&key) && !freed.contains(&key);
            if is_taken || !claimed.insert(key) {
                return Err(Error::quoting("ERR Function ", &function.name, " already exists"));
            }
        }
        Ok(())
    }
}

fn key_of(function: &Function) -> Name {
    function.name.to_ascii_lowercase().into()
}

/// The server, as a library sees it while it is loaded.
struct Loader<'a> {
    core: &'a mut Core,
    started: Ticks,
    time_max: Duration,
}

/// A library has no name for `redis.call` until its functions run, but it might have been handed it.
const NO_COMMANDS: &str = "Commands cannot be called while a library is loaded";

impl Host for Loader<'_> {
    fn execute(&mut self, _: &[&[u8]], reply: &mut Reply) {
        reply.error(format!("ERR {NO_COMMANDS}").as_bytes());
    }

    fn permits(&mut self, _: &[&[u8]]) -> Result<bool, &'static str> {
        Err(NO_COMMANDS)
    }

    fn log(&mut self, level: LogLevel, message: &str) {
        self.core.log.at(level, message);
    }

    fn random(&mut self) -> u32 {
        self.core.rng.next_u32()
    }

    fn poll(&mut self) -> Option<&'static str> {
        let timer = &mut self.core.timer;
        (timer.rate().duration(timer.read() - self.started) > self.time_max)
            .then_some("FUNCTION LOAD timeout")
    }
}
