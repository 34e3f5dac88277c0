//! What keeps a script in: stock Lua, with its holes closed from outside.
//!
//! Every table that scripts share is *frozen*. They see an empty table whose metatable reads from the
//! real one and refuses writes, and the functions that bypass metatables are guarded.
//!
//! ```text
//! frozen {} ── metatable ──► { __index = real, __newindex = refuse, __metatable = a frozen {} }
//! registry[frozen] = real
//! ```

use super::lua::{Fault, Lua, Native, ONE, Outcome, Return, Slot, TOP, Type};
use super::run::{self, Run};

const READ_ONLY: &str = "Attempt to modify a readonly table";

/// The matcher recurses once for each capture and repetition, and never checks its depth.
const PATTERN_OPERATORS_MAX: usize = 2000;

/// The registry's name for what `getmetatable` gives for a frozen table.
const BLANK: &str = "blank";

const WRAPPED: Outcome = Ok(Return::Wrapped);

/// Removes, replaces and guards standard functions. The globals are on top.
pub fn restrict(lua: &mut Lua, has_deprecated_api: bool) {
    lua.push_table(0, 0);
    freeze(lua);
    lua.set_field(Lua::REGISTRY, BLANK);
    lua.define(&[
        ("unpack", unpack),
        ("loadstring", load_string),
        ("load", load),
        ("pcall", protected_call),
        ("newproxy", new_proxy),
    ]);
    guard(lua, &["rawset", "setmetatable"], unless_frozen);
    guard(lua, &["rawget", "next"], on_real_table);
    guard(lua, &["pairs"], on_copy);
    guard(lua, &["xpcall"], with_stoppable_handler);
    guard(lua, &["collectgarbage"], noting_tuning);
    guard(lua, &["setfenv"], unless_for_thread);
    let deprecated: &[&str] = if has_deprecated_api { &[] } else { &["getfenv", "setfenv", "newproxy"] };
    for name in ["dofile", "loadfile", "print"].iter().chain(deprecated) {
        lua.push_nil();
        lua.set_field(-2, name);
    }
    let guards: [(_, &[_], Native); _] = [
        ("table", &["insert"], unless_frozen),
        ("table", &["foreach"], on_real_table),
        ("string", &["match", "gmatch", "gfind", "gsub"], unless_pattern_is_deep),
        (
            "string",
            &["find"],
            |lua, run| if lua.is_true(4) { WRAPPED } else { unless_pattern_is_deep(lua, run) },
        ),
        // Each coroutine counts its instructions from zero, so many short ones would never be polled.
        ("coroutine", &["create", "wrap"], |lua, run| run::poll(lua, run).and(WRAPPED)),
    ];
    for (library, names, native) in guards {
        lua.push_field(TOP, library);
        guard(lua, names, native);
        lua.pop(1);
    }
    lua.push_field(TOP, "os");
    lua.push_field(TOP, "clock");
    super::convert::enclose(lua, "clock");
    lua.set_field(-3, "os");
    lua.pop(1);
}

/// Freezes the globals, which are on top, and every library.
pub fn seal_globals(lua: &mut Lua) {
    let globals = lua.top();
    lua.push_nil();
    lua.set_field(globals, "_G");
    _ = lua.for_each_pair(globals, |lua| {
        if lua.type_of(TOP) != Type::Table {
            return Ok(());
        }
        freeze(lua);
        lua.push_copy(-2);
        lua.insert(-2);
        lua.set(globals)
    });
    lua.push_bytes("");
    lua.push_metatable(TOP);
    lua.push_field(globals, "string");
    super::convert::enclose(lua, "__index");
    freeze(lua);
    lua.set_field(-2, "__metatable");
    lua.set_top(globals);
    forbid_unknown_names(lua);
    lua.push_copy(globals);
    freeze(lua);
    lua.push_copy(TOP);
    lua.set_field(globals, "_G");
    lua.replace(Lua::GLOBALS);
}

/// Makes scripts find their globals in `table`.
pub fn show_as_globals(lua: &mut Lua, table: Slot) {
    lua.push_metatable(Lua::GLOBALS);
    lua.push_copy(table);
    lua.set_field(-2, "__index");
    lua.pop(1);
}

/// Replaces the table on top with a frozen one.
pub fn freeze(lua: &mut Lua) {
    let real = lua.top();
    lua.push_table(0, 0);
    lua.push_table(0, 3);
    lua.push_copy(real);
    lua.set_field(-2, "__index");
    lua.define(&[("__newindex", |_, _| Err(READ_ONLY.into()))]);
    if lua.push_field(Lua::REGISTRY, BLANK) == Type::Nil {
        lua.pop(1);
        lua.push_copy(real + 1);
    }
    lua.set_field(-2, "__metatable");
    lua.set_metatable(-2);
    lua.push_copy(TOP);
    lua.push_copy(real);
    _ = lua.set(Lua::REGISTRY);
    lua.replace(real);
}

/// Makes it an error to read what the table on top lacks.
pub fn forbid_unknown_names(lua: &mut Lua) {
    lua.push_table(0, 1);
    lua.define(&[("__index", |lua, _| {
        let name =
            lua.bytes(2).ok_or("Second argument to luaProtectedTableError must be a string or number")?;
        Err(format!(
            "Script attempted to access nonexistent global variable '{}'",
            String::from_utf8_lossy(name)
        )
        .into())
    })]);
    lua.set_metatable(-2);
}

/// Pushes the real table, if `slot` holds a frozen one.
pub fn push_real(lua: &mut Lua, slot: Slot) -> bool {
    if lua.type_of(slot) != Type::Table || !lua.push_metatable(slot) {
        return false;
    }
    lua.pop(1);
    lua.push_copy(slot);
    let is_frozen = lua.get(Lua::REGISTRY) == Type::Table;
    lua.pop((!is_frozen).into());
    is_frozen
}

fn guard(lua: &mut Lua, names: &[&str], native: Native) {
    for name in names {
        lua.push_field(TOP, name);
        lua.wrap(native);
        lua.set_field(-2, name);
    }
}

fn unless_frozen(lua: &mut Lua, _: &Run) -> Outcome {
    if !push_real(lua, 1) {
        return WRAPPED;
    }
    lua.push_bytes(READ_ONLY);
    Err(Fault::Value)
}

fn on_real_table(lua: &mut Lua, _: &Run) -> Outcome {
    if push_real(lua, 1) {
        lua.replace(1);
    }
    WRAPPED
}

/// For a function that returns the table that it is given.
fn on_copy(lua: &mut Lua, _: &Run) -> Outcome {
    if push_real(lua, 1) {
        lua.push_table(0, 0);
        lua.replace(1);
        lua.for_each_pair(TOP, |lua| {
            lua.push_copy(-2);
            lua.insert(-2);
            lua.set(1)
        })?;
    }
    WRAPPED
}

/// Lua runs the handler of an error from a hook with hooks off, where nothing could stop it.
fn with_stoppable_handler(lua: &mut Lua, _: &Run) -> Outcome {
    if lua.type_of(2) == Type::Function {
        lua.set_top(2);
        lua.wrap(|_, run| if run.is_aborted() { ONE } else { WRAPPED });
    }
    WRAPPED
}

fn noting_tuning(lua: &mut Lua, run: &Run) -> Outcome {
    if matches!(lua.bytes(1), Some([b's', ..])) {
        run.has_tuned_collector.set(true);
    }
    WRAPPED
}

/// Level 0 stands for the globals of all scripts to come.
fn unless_for_thread(lua: &mut Lua, _: &Run) -> Outcome {
    if lua.number(1) == Some(0.0) { Err(READ_ONLY.into()) } else { WRAPPED }
}

fn unless_pattern_is_deep(lua: &mut Lua, _: &Run) -> Outcome {
    let pattern = lua.bytes(2).filter(|pattern| pattern.len() > PATTERN_OPERATORS_MAX).unwrap_or_default();
    let operators = pattern.iter().filter(|byte| b"()?*+-".contains(byte)).count();
    if operators > PATTERN_OPERATORS_MAX { Err("pattern too complex".into()) } else { WRAPPED }
}

/// A table stands in for the userdata, whose finalizer could run within any other script.
fn new_proxy(lua: &mut Lua, _: &Run) -> Outcome {
    lua.set_top(1);
    lua.push_table(0, 0);
    match lua.type_of(1) {
        _ if !lua.is_true(1) => return ONE,
        Type::Boolean => lua.push_table(0, 0),
        Type::Table if !push_real(lua, 1) && lua.push_metatable(1) => {}
        _ => return Err(Fault::argument(1, "boolean or proxy expected")),
    }
    lua.set_metatable(2);
    ONE
}

/// Lua's own overflows when it counts the results.
fn unpack(lua: &mut Lua, _: &Run) -> Outcome {
    lua.expect(1, Type::Table)?;
    let (first, last) = (lua.integer_or(2, 1)? as i32, lua.integer_or(3, lua.length(1) as i64)? as i32);
    let count = Slot::try_from((i64::from(last) - i64::from(first) + 1).max(0));
    let count = count.ok().filter(|&count| lua.reserve(count).is_ok()).ok_or("too many results to unpack")?;
    (first..=last).for_each(|index| _ = lua.push_item(1, index));
    Ok(Return::Values(count))
}

fn load_string(lua: &mut Lua, _: &Run) -> Outcome {
    let source = lua.expect_bytes(1)?;
    let name = if lua.is_given(2) { lua.expect_bytes(2)? } else { source };
    if lua.compile(source, name) { ONE } else { nil_and_error(lua) }
}

fn load(lua: &mut Lua, _: &Run) -> Outcome {
    let name = if lua.is_given(2) { lua.expect_bytes(2)? } else { b"=(load)" };
    lua.expect(1, Type::Function)?;
    let mut source = Vec::new();
    while source.len() <= Lua::CHUNK_BYTES_MAX {
        lua.push_copy(1);
        if !lua.call(0, Some(1), None) {
            return nil_and_error(lua);
        }
        match lua.bytes(TOP) {
            Some([]) => break,
            Some(piece) => source.extend_from_slice(piece),
            None if !lua.is_given(TOP) => break,
            None => {
                lua.push_bytes("reader function must return a string");
                return nil_and_error(lua);
            }
        }
        lua.pop(1);
    }
    if lua.compile(&source, name) { ONE } else { nil_and_error(lua) }
}

fn nil_and_error(lua: &mut Lua) -> Outcome {
    lua.push_nil();
    lua.insert(-2);
    Ok(Return::Values(2))
}

/// Gives an error reply as its text, which is what scripts written for older servers expect.
fn protected_call(lua: &mut Lua, _: &Run) -> Outcome {
    if lua.top() == 0 {
        return Err(Fault::argument(1, "value expected"));
    }
    lua.push_boolean(true);
    lua.insert(1);
    if !lua.call(lua.top() - 2, None, None) {
        lua.push_boolean(false);
        lua.replace(1);
        if lua.type_of(2) == Type::Table && matches!(lua.push_field(2, "err"), Type::String | Type::Number) {
            lua.replace(2);
        }
        lua.set_top(2);
    }
    Ok(Return::Values(lua.top()))
}
