//! An interpreter that is ready for scripts, or for libraries of functions.

use super::convert::{self, Failure};
use super::lua::{Handle, Lua, ONE, Outcome, Slot, State, TOP, Type};
use super::registration::{self, Function};
use super::run::{Buffers, Host, Run};
use super::{api, bit, json, message_pack, records, sandbox};
use crate::engine::{Error, Stats};
use crate::resp::{Protocol, Reply};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It finds its arguments in `KEYS` and `ARGV`.
    Script,
    /// It is passed its arguments.
    Function,
}

pub struct Invocation<'a> {
    pub code: Handle,
    pub keys: &'a [&'a [u8]],
    pub args: &'a [&'a [u8]],
}

pub struct Vm {
    state: State,
    kind: Kind,
    buffers: Buffers,
}

/// The end of a run, still to be told to the client.
#[must_use]
pub struct Ending<'a> {
    lua: Lua<'a>,
    result: Result<Protocol, Option<String>>,
    heap_bytes_before: usize,
}

// What stays at the bottom of the stack between runs.
const ERROR_HANDLER: Slot = 1;
/// The table behind the read-only globals.
const GLOBALS: Slot = 2;
/// What stands in for that while a library is loaded.
const LIBRARY_GLOBALS: Slot = 3;
const KEYS_NAME: Slot = 4;
const ARGV_NAME: Slot = 5;

impl Vm {
    pub fn new(kind: Kind, has_deprecated_api: bool) -> Self {
        let mut state = State::new();
        let lua = &mut state.stack();
        lua.push_native(note_position);
        lua.push_copy(Lua::GLOBALS);
        sandbox::restrict(lua, has_deprecated_api);
        api::install(lua, kind);
        let libraries: [(_, fn(&mut Lua)); _] = [
            ("cjson", json::push_library),
            ("cmsgpack", message_pack::push_library),
            ("struct", records::push_library),
            ("bit", bit::push_library),
        ];
        for (name, push_library) in libraries {
            push_library(lua);
            lua.set_field(GLOBALS, name);
        }
        sandbox::seal_globals(lua);
        registration::push_globals(lua);
        lua.push_bytes("KEYS");
        lua.push_bytes("ARGV");
        Self { state, kind, buffers: Buffers::default() }
    }

    pub fn heap_bytes(&self) -> usize {
        self.state.heap_bytes()
    }

    pub fn compile_script(&mut self, source: &[u8]) -> Result<Handle, Error> {
        self.compile(source, "@user_script", "ERR Error compiling script (new function): ")?;
        Ok(self.state.stack().keep())
    }

    /// Runs a library's code, and returns the functions that it registers.
    pub fn load_library(&mut self, source: &[u8], host: &mut dyn Host) -> Result<Vec<Function>, Error> {
        let heap_bytes_before = self.heap_bytes();
        self.compile(source, "@user_function", "ERR Error compiling function: ")?;
        let run = Run::new(host, &mut self.buffers);
        run.functions.replace(Some(Vec::new()));
        sandbox::show_as_globals(&mut self.state.stack(), LIBRARY_GLOBALS);
        let succeeded = self.state.call(&run, 0, None);
        let (lua, functions) = (&mut self.state.stack(), run.functions.take().unwrap_or_default());
        sandbox::show_as_globals(lua, GLOBALS);
        let failure = (!succeeded).then(|| Failure::read(lua));
        clean_up(lua, heap_bytes_before);
        let Some(failure) = failure else { return Ok(functions) };
        functions.iter().for_each(|function| lua.release(function.code));
        Err(Error::quoting("ERR Error registering functions: ", &failure.text, ""))
    }

    pub fn release(&mut self, code: Handle) {
        self.state.stack().release(code);
    }

    pub fn run(&mut self, invocation: Invocation, host: &mut dyn Host) -> Ending<'_> {
        let heap_bytes_before = self.heap_bytes();
        let lua = &mut self.state.stack();
        lua.push_kept(invocation.code);
        for (name, strings) in [(KEYS_NAME, invocation.keys), (ARGV_NAME, invocation.args)] {
            if self.kind == Kind::Script {
                lua.push_copy(name);
                push_strings(lua, strings);
                _ = lua.set(GLOBALS);
            } else {
                push_strings(lua, strings);
            }
        }
        let run = Run::new(host, &mut self.buffers);
        let arguments = if self.kind == Kind::Script { 0 } else { 2 };
        let succeeded = self.state.call(&run, arguments, Some(ERROR_HANDLER));
        run.buffers.borrow_mut().trim();
        let mut lua = self.state.stack();
        if run.has_tuned_collector.get() {
            lua.reset_collector();
        }
        Ending {
            lua,
            result: if succeeded { Ok(run.protocol.get()) } else { Err(run.error_position.take()) },
            heap_bytes_before,
        }
    }

    fn compile(&mut self, source: &[u8], name: &str, complaint: &str) -> Result<(), Error> {
        let lua = &mut self.state.stack();
        // The parser leaves more garbage than the collector's own pace clears.
        lua.collect_a_little();
        if lua.compile(source, name.as_bytes()) {
            return Ok(());
        }
        let error = Error::quoting(complaint, lua.bytes(TOP).unwrap_or_default(), "");
        lua.pop(1);
        Err(error)
    }
}

impl Ending<'_> {
    /// Writes the reply of the script called `name`, and says whether that is an error.
    pub fn reply(mut self, name: &[u8], reply: &mut Reply, stats: &mut Stats) -> bool {
        let lua = &mut self.lua;
        let is_error = match self.result {
            Ok(protocol) => convert::write_value(lua, protocol, reply, stats),
            Err(position) => {
                let mut failure = Failure::read(lua);
                if let Some(position) = position {
                    failure.text.extend([b" script: ", name, b", on ", position.as_bytes(), b"."].concat());
                }
                failure.write(reply, stats);
                true
            }
        };
        clean_up(lua, self.heap_bytes_before);
        is_error
    }
}

/// The collector works only as scripts allocate, so what a large run leaves would count against
/// `maxmemory` for ever. Once the heap has doubled, a whole collection costs about what the run did.
fn clean_up(lua: &mut Lua, heap_bytes_before: usize) {
    const TOLERATED_BYTES: usize = 4 << 20;
    lua.set_top(ARGV_NAME);
    if lua.heap_bytes() > 2 * heap_bytes_before + TOLERATED_BYTES {
        for name in [KEYS_NAME, ARGV_NAME] {
            lua.push_copy(name);
            lua.push_nil();
            _ = lua.set(GLOBALS);
        }
        lua.collect_all();
    }
}

fn push_strings(lua: &mut Lua, strings: &[&[u8]]) {
    lua.push_table(strings.len(), 0);
    for (string, index) in strings.iter().zip(1..) {
        lua.push_bytes(string);
        lua.set_item(-2, index);
    }
}

/// Runs where an error is raised, while the stack still shows where that is.
fn note_position(lua: &mut Lua, run: &Run) -> Outcome {
    run.error_position.set(lua.position_of_error());
    match lua.type_of(1) {
        Type::Table | Type::String | Type::Number => {}
        Type::Nil => lua.push_bytes("nil"),
        Type::Boolean => lua.push_bytes(lua.is_true(1).to_string()),
        other => lua.push_bytes(format!("{}: {:p}", other.name(), lua.address(1))),
    }
    ONE
}
