//! `redis.register_function`, and the little else that a library sees while it is loaded.

use super::lua::{Handle, Lua, NOTHING, Outcome, Slot, TOP, Type};
use super::run::{Run, raise};
use super::{Flags, api, sandbox};

pub const BAD_NAME: &str = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

pub struct Function {
    pub name: Box<[u8]>,
    pub description: Option<Box<[u8]>>,
    pub flags: Flags,
    pub code: Handle,
}

/// What a call to register says, besides the function itself.
#[derive(Default)]
struct Declaration {
    name: Option<Box<[u8]>>,
    description: Option<Box<[u8]>>,
    flags: Flags,
}

/// Where the function itself is, once the arguments have been read.
const CALLBACK: Slot = 2;

pub fn is_valid_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn push_globals(lua: &mut Lua) {
    lua.push_table(0, 1);
    api::push_basics(lua);
    lua.define(&[("register_function", register)]);
    sandbox::forbid_unknown_names(lua);
    sandbox::freeze(lua);
    lua.set_field(-2, "redis");
    sandbox::forbid_unknown_names(lua);
}

fn register(lua: &mut Lua, run: &Run) -> Outcome {
    let added = match &mut *run.functions.borrow_mut() {
        Some(functions) => add(lua, functions),
        None => Err("redis.register_function can only be called on FUNCTION LOAD command"),
    };
    added.map_err(|message| raise(lua, message)).and(NOTHING)
}

fn add(lua: &mut Lua, functions: &mut Vec<Function>) -> Result<(), &'static str> {
    let Declaration { name, description, flags } = match lua.top() {
        1 => read_named(lua)?,
        2 => read_positional(lua)?,
        _ => return Err("wrong number of arguments to redis.register_function"),
    };
    let name = name.ok_or("redis.register_function must get a function name argument")?;
    if lua.type_of(CALLBACK) != Type::Function {
        return Err("redis.register_function must get a callback argument");
    }
    if !is_valid_name(&name) {
        return Err(BAD_NAME);
    }
    if functions.iter().any(|function| function.name.eq_ignore_ascii_case(&name)) {
        return Err("Function already exists in the library");
    }
    lua.push_copy(CALLBACK);
    functions.push(Function { name, description, flags, code: lua.keep() });
    Ok(())
}

fn read_positional(lua: &Lua) -> Result<Declaration, &'static str> {
    let name = lua.bytes(1).ok_or("first argument to redis.register_function must be a string")?;
    if lua.type_of(CALLBACK) != Type::Function {
        return Err("second argument to redis.register_function must be a function");
    }
    Ok(Declaration { name: Some(name.into()), ..Declaration::default() })
}

fn read_named(lua: &mut Lua) -> Result<Declaration, &'static str> {
    if lua.type_of(1) != Type::Table {
        return Err(
            "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).",
        );
    }
    lua.set_top(CALLBACK);
    let mut declaration = Declaration::default();
    lua.for_each_pair(1, |lua| {
        lua.push_copy(-2);
        let key = lua
            .bytes(TOP)
            .ok_or("named argument key given to redis.register_function is not a string")?
            .to_ascii_lowercase();
        lua.pop(1);
        let text = |complaint| lua.bytes(TOP).map(|text| Some(text.into())).ok_or(complaint);
        match &*key {
            b"function_name" => {
                declaration.name =
                    text("function_name argument given to redis.register_function must be a string")?
            }
            b"description" => {
                declaration.description =
                    text("description argument given to redis.register_function must be a string")?
            }
            b"callback" if lua.type_of(TOP) == Type::Function => lua.replace(CALLBACK),
            b"callback" => {
                return Err("callback argument given to redis.register_function must be a function");
            }
            b"flags" => declaration.flags = read_flags(lua)?,
            _ => return Err("unknown argument given to redis.register_function"),
        }
        Ok(())
    })?;
    Ok(declaration)
}

fn read_flags(lua: &mut Lua) -> Result<Flags, &'static str> {
    if lua.type_of(TOP) != Type::Table {
        return Err("flags argument to redis.register_function must be a table representing function flags");
    }
    let (mut flags, mut index) = (Flags::empty(), 1);
    while lua.push_item(TOP, index) != Type::Nil {
        flags |= lua
            .bytes(TOP)
            .and_then(|name| Flags::named(&name.to_ascii_lowercase()))
            .ok_or("unknown flag given")?;
        lua.pop(1);
        index += 1;
    }
    Ok(flags)
}
