//! The `redis` table, and `math.random`.

use sha1::{Digest, Sha1};

use super::convert::{enclose, push_error, push_reply};
use super::lua::{Fault, Lua, NOTHING, ONE, Outcome, TOP, Type};
use super::run::{Buffers, Run, raise};
use super::vm::Kind;
use crate::config::LogLevel;
use crate::engine::Reader;
use crate::resp::{FloatText, Protocol, Reply};

/// A SHA-1 digest in lower-case hexadecimal.
pub type Sha = [u8; 40];

const LOG_LEVELS: [(&str, LogLevel); 4] = [
    ("LOG_DEBUG", LogLevel::Debug),
    ("LOG_VERBOSE", LogLevel::Verbose),
    ("LOG_NOTICE", LogLevel::Notice),
    ("LOG_WARNING", LogLevel::Warning),
];

const REPLICATION_TARGETS: [(&str, i32); 5] =
    [("REPL_NONE", 0), ("REPL_AOF", 1), ("REPL_SLAVE", 2), ("REPL_REPLICA", 2), ("REPL_ALL", 3)];

pub fn sha1_hex(bytes: &[u8]) -> Sha {
    let digest = Sha1::digest(bytes);
    std::array::from_fn(|at| b"0123456789abcdef"[usize::from(digest[at / 2] >> (4 - at % 2 * 4) & 15)])
}

/// Adds to the globals, which are on top.
pub fn install(lua: &mut Lua, kind: Kind) {
    push_basics(lua);
    lua.define(&[
        ("call", call),
        ("pcall", protected_call),
        ("setresp", set_protocol),
        ("sha1hex", sha1),
        ("error_reply", error_reply),
        ("status_reply", status_reply),
        ("set_repl", set_replication),
        ("acl_check_cmd", check_permission),
    ]);
    for (name, targets) in REPLICATION_TARGETS {
        lua.push_number(targets);
        lua.set_field(-2, name);
    }
    if kind == Kind::Script {
        // Effects are always what is replicated, and no debugger is ever attached.
        lua.define(&[
            ("replicate_commands", |lua, _| answer(lua, true)),
            ("breakpoint", |lua, _| answer(lua, false)),
            ("debug", |_, _| NOTHING),
        ]);
    }
    lua.set_field(-2, "redis");
    lua.push_field(TOP, "math");
    lua.define(&[("random", random), ("randomseed", seed_random)]);
    lua.pop(1);
}

/// Pushes the part of `redis` that a library can use while it is loaded, too.
pub fn push_basics(lua: &mut Lua) {
    lua.push_table(0, 0);
    lua.define(&[("log", log)]);
    for ((name, _), number) in LOG_LEVELS.into_iter().zip(0..) {
        lua.push_number(number);
        lua.set_field(-2, name);
    }
    lua.push_bytes(crate::REDIS_VERSION);
    lua.set_field(-2, "REDIS_VERSION");
    let parts = crate::REDIS_VERSION.split('.').filter_map(|part| part.parse::<u32>().ok());
    lua.push_number(parts.fold(0, |number, part| number << 8 | part));
    lua.set_field(-2, "REDIS_VERSION_NUM");
}

fn answer(lua: &mut Lua, yes: bool) -> Outcome {
    lua.push_boolean(yes);
    ONE
}

fn call(lua: &mut Lua, run: &Run) -> Outcome {
    if execute(lua, run)? { ONE } else { Err(Fault::Value) }
}

fn protected_call(lua: &mut Lua, run: &Run) -> Outcome {
    execute(lua, run).and(ONE)
}

/// Pushes the command's reply, and says whether that is no error.
fn execute(lua: &mut Lua, run: &Run) -> Result<bool, Fault> {
    run.fail_if_aborted(lua)?;
    let buffers = &mut **run.buffers.borrow_mut();
    buffers.reply.clear();
    buffers.reply.protocol = run.protocol.get();
    if let Err(message) = with_command(lua, buffers, |args, reply| run.host.borrow_mut().execute(args, reply))
    {
        raise(lua, message);
        return Ok(false);
    }
    lua.set_top(0);
    let joined;
    let mut wire = if buffers.reply.piece(1).is_none() {
        buffers.reply.piece(0).unwrap_or_default()
    } else {
        joined = buffers.reply.take().into_bytes();
        &joined
    };
    let succeeded = !wire.starts_with(b"-");
    push_reply(lua, &mut wire).map(|()| succeeded)
}

/// Lends the function's arguments as a command's.
fn with_command<R>(
    lua: &Lua,
    buffers: &mut Buffers,
    borrower: impl FnOnce(&[&[u8]], &mut Reply) -> R,
) -> Result<R, &'static str> {
    let slots = 1..=lua.top();
    if slots.is_empty() {
        return Err("Please specify at least one argument for this redis lib call");
    }
    // Lua would print only 14 digits. Each number goes after its length.
    buffers.text.clear();
    for slot in slots.clone() {
        match lua.type_of(slot) {
            Type::String => {}
            Type::Number => {
                let text = FloatText::new(lua.number(slot).unwrap_or_default() + 0.0);
                buffers.text.push(text.len() as u8);
                buffers.text.extend_from_slice(&text);
            }
            _ => return Err("Lua redis lib command arguments must be strings or integers"),
        }
    }
    let (mut args, mut numbers): (Vec<&[u8]>, _) = (std::mem::take(&mut buffers.args), &*buffers.text);
    args.extend(slots.filter_map(|slot| match lua.type_of(slot) {
        Type::String => lua.bytes(slot),
        _ => numbers.split_off_first().and_then(|&len| numbers.split_off(..usize::from(len))),
    }));
    let result = borrower(&args, &mut buffers.reply);
    args.clear();
    // Collecting in place keeps the allocation, and drops the lifetime.
    buffers.args = args.into_iter().map(|_| &[][..]).collect();
    Ok(result)
}

fn check_permission(lua: &mut Lua, run: &Run) -> Outcome {
    let verdict =
        with_command(lua, &mut run.buffers.borrow_mut(), |args, _| run.host.borrow_mut().permits(args));
    let is_permitted = verdict.flatten().map_err(|message| raise(lua, message))?;
    answer(lua, is_permitted)
}

fn set_protocol(lua: &mut Lua, run: &Run) -> Outcome {
    run.protocol.set(match sole_integer(lua, "redis.setresp() requires one argument.")? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(raise(lua, "RESP version must be 2 or 3.")),
    });
    NOTHING
}

fn set_replication(lua: &mut Lua, run: &Run) -> Outcome {
    let excluded = match sole_integer(lua, "redis.set_repl() requires one argument.")? {
        0 => Reader::all(),
        1 => Reader::REPLICAS,
        2 => Reader::LOG,
        3 => Reader::empty(),
        _ => {
            return Err(raise(
                lua,
                "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
            ));
        }
    };
    run.host.borrow_mut().exclude(excluded);
    NOTHING
}

fn sole_integer(lua: &mut Lua, complaint: &str) -> Result<i32, Fault> {
    if lua.top() == 1 { Ok(lua.number(1).unwrap_or_default() as i32) } else { Err(raise(lua, complaint)) }
}

fn sha1(lua: &mut Lua, _: &Run) -> Outcome {
    if lua.top() != 1 {
        return Err(raise(lua, "wrong number of arguments"));
    }
    lua.push_bytes(sha1_hex(lua.bytes(1).unwrap_or_default()));
    ONE
}

fn error_reply(lua: &mut Lua, _: &Run) -> Outcome {
    if let Some(text) = sole_string(lua) {
        push_error(lua, text.strip_prefix(b"-").unwrap_or(text));
    }
    ONE
}

fn status_reply(lua: &mut Lua, _: &Run) -> Outcome {
    if sole_string(lua).is_some() {
        enclose(lua, "ok");
    }
    ONE
}

/// Pushes an error if there is none.
fn sole_string<'a>(lua: &mut Lua<'a>) -> Option<&'a [u8]> {
    if lua.top() == 1 && lua.type_of(1) == Type::String {
        return lua.argument(1);
    }
    push_error(lua, b"ERR wrong number or type of arguments");
    None
}

fn log(lua: &mut Lua, run: &Run) -> Outcome {
    const MESSAGE_BYTES_MAX: usize = 1 << 20;
    if lua.top() < 2 {
        return Err(raise(lua, "redis.log() requires two arguments or more."));
    }
    let number = lua.number(1).ok_or_else(|| raise(lua, "First argument must be a number (log level)."))?;
    let (_, level) =
        LOG_LEVELS.get(number as isize as usize).ok_or_else(|| raise(lua, "Invalid log level."))?;
    let words = (2..=lua.top()).filter_map(|slot| lua.bytes(slot));
    let message: Vec<u8> =
        words.flat_map(|word| b" ".iter().chain(word)).skip(1).take(MESSAGE_BYTES_MAX).copied().collect();
    run.host.borrow_mut().log(*level, &String::from_utf8_lossy(&message));
    NOTHING
}

/// After a seed, the numbers are those of POSIX's `lrand48`, as in Redis.
fn random(lua: &mut Lua, run: &Run) -> Outcome {
    const RANGE: u32 = i32::MAX as u32;
    let state = run.seed.get().map(|state| state.wrapping_mul(0x5_DEEC_E66D).wrapping_add(0xB) % (1 << 48));
    run.seed.set(state);
    let drawn = state.map_or_else(|| run.host.borrow_mut().random() >> 1, |state| (state >> 17) as u32);
    let fraction = f64::from(drawn % RANGE) / f64::from(RANGE);
    let (least, most) = match lua.top() {
        0 => {
            lua.push_number(fraction);
            return ONE;
        }
        1 => (1, lua.expect_integer(1)?),
        2 => (lua.expect_integer(1)?, lua.expect_integer(2)?),
        _ => return Err("wrong number of arguments".into()),
    };
    if least > most {
        return Err(Fault::argument(lua.top(), "interval is empty"));
    }
    lua.push_number((fraction * (most as f64 - least as f64 + 1.0)).floor() + least as f64);
    ONE
}

fn seed_random(lua: &mut Lua, run: &Run) -> Outcome {
    run.seed.set(Some(u64::from(lua.expect_integer(1)? as u32) << 16 | 0x330E));
    NOTHING
}
