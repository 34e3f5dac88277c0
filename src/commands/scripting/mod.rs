//! Scripts and functions. Each kind has an interpreter of its own, made when it is first needed.

mod cache;
pub mod eval;
pub mod functions;
mod libraries;
mod session;
mod shebang;

use cache::Cache;
use libraries::Libraries;
use session::Running;

use super::Services;
use super::prelude::*;
use super::support::tips;
use crate::config::Config;
use crate::engine::command::{Flag, FlagFinder, Handler, Set};
use crate::script::{Flags, Kind, Vm};
use crate::sys::UnixMicros;

const TO_ALL_SHARDS: &[&str] = &[tips::ALL_SHARDS, tips::ALL_SUCCEEDED];
const TO_ANY_SHARD: &[&str] = &[tips::ALL_SHARDS, "response_policy:one_succeeded"];

#[derive(Default)]
pub struct Scripting {
    pub scripts: Cache,
    pub libraries: Libraries,
    running: Option<Running>,
    /// What `DEBUG SET-DISABLE-DENY-SCRIPTS` has chosen.
    pub allows_any_command: bool,
}

impl Scripting {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// To a script, the time stays what it was when it first asked.
    pub fn steady_time(&mut self, now: UnixMicros) -> UnixMicros {
        self.running.as_mut().map_or(now, |running| *running.time.get_or_insert(now))
    }

    fn interpreter(&mut self, kind: Kind) -> &mut Interpreter {
        match kind {
            Kind::Script => &mut self.scripts.interpreter,
            Kind::Function => &mut self.libraries.interpreter,
        }
    }
}

/// Empty until it is needed, and while it runs a script.
#[derive(Default)]
pub struct Interpreter {
    vm: Option<Box<Vm>>,
    heap_bytes_when_lent: usize,
}

impl Interpreter {
    pub fn heap_bytes(&self) -> usize {
        self.vm.as_ref().map_or(self.heap_bytes_when_lent, |vm| vm.heap_bytes())
    }

    fn get(&mut self, kind: Kind, config: &Config) -> &mut Vm {
        self.vm.get_or_insert_with(|| Box::new(Vm::new(kind, config.lua_enable_deprecated_api)))
    }
}

/// Whether a command is one of the `_RO` forms.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Writes {
    Allowed,
    Forbidden,
}

const fn runner(
    name: &'static str,
    writes: Writes,
    handler: Handler<Services>,
    finder: FlagFinder<Services>,
) -> Command {
    let command = Command::new(name, -3, handler).flag_finder(finder);
    match writes {
        Writes::Allowed => command
            .flags(&[NoScript, Stale, SkipMonitor, NoMandatoryKeys, MayReplicate])
            .keys(Keys::counted(2, &[RW, Access, Update])),
        Writes::Forbidden => command
            .flags(&[ReadOnly, NoScript, Stale, SkipMonitor, NoMandatoryKeys])
            .keys(Keys::counted(2, &[RO, Access])),
    }
}

/// What a command is, given what the script that it runs has declared.
fn refine(command: Set<Flag>, declared: Option<Flags>) -> Set<Flag> {
    let Some(declared) = declared else { return command };
    let rules = [
        (Write, !declared.contains(Flags::NO_WRITES)),
        (DenyOom, !declared.intersects(Flags::NO_WRITES | Flags::ALLOW_OOM)),
        (Stale, declared.contains(Flags::ALLOW_STALE)),
        (MayReplicate, false),
    ];
    rules
        .into_iter()
        .fold(command, |set, (flag, applies)| if applies { set.with(flag) } else { set.without(flag) })
}

fn check_key_count(call: &Call, count: i64) -> Result<usize, Error> {
    match usize::try_from(count) {
        Ok(count) if count <= call.args.len() - 3 => Ok(count),
        Ok(_) => Err(Error::new("ERR Number of keys can't be greater than number of args")),
        Err(_) => Err(Error::new("ERR Number of keys can't be negative")),
    }
}

fn is_flush_mode(word: &[u8]) -> bool {
    matches!(&*Keyword::new(word), b"SYNC" | b"ASYNC")
}
