//! Arithmetic on strings that spell numbers.

use crate::commands::Services;
use crate::commands::prelude::*;
use crate::engine::command::Handler;
use crate::resp::LongDouble;
use crate::value::Str;

const fn counter(name: &'static str, arity: i32, handler: Handler<Services>) -> Command {
    Command::new(name, arity, handler).flags(&[Write, DenyOom, Fast]).keys(Keys::at(1, &[RW, Access, Update]))
}

pub const FAMILY: Family = Family {
    group: Group::String,
    commands: &[
        counter("incr", 2, |call| add(call, 1)).docs(
            "1.0.0",
            "key",
            "Adds one to an integer, which starts at zero.",
        ),
        counter("decr", 2, |call| add(call, -1)).docs("1.0.0", "key", "Takes one from an integer."),
        counter("incrby", 3, incrby).docs("1.0.0", "key increment:int", "Adds to an integer."),
        counter("decrby", 3, decrby).docs("1.0.0", "key decrement:int", "Takes from an integer."),
        counter("incrbyfloat", 3, incrbyfloat).docs(
            "2.6.0",
            "key increment:float",
            "Adds to a decimal number.",
        ),
    ],
};

pub(super) const INCRBY: Event = Event::new(Class::String, "incrby");
pub(super) const INCRBYFLOAT: Event = Event::new(Class::String, "incrbyfloat");

const DECREMENT_OVERFLOW: Error = Error::new("ERR decrement would overflow");

fn incrby(call: &mut Call) -> Outcome {
    add(call, args::integer(call.args[2])?)
}

fn decrby(call: &mut Call) -> Outcome {
    add(call, args::integer(call.args[2])?.checked_neg().ok_or(DECREMENT_OVERFLOW)?)
}

fn add(call: &mut Call, amount: i64) -> Outcome {
    let mut string = call.db.write_or_create::<Str>(call.key(1))?;
    let old = if string.is_new() { 0 } else { args::integer(&string)? };
    let new = old.checked_add(amount).ok_or(Error::OVERFLOW)?;
    string.change(INCRBY, |string| string.set_integer(new));
    call.reply.integer(new);
    Ok(())
}

fn incrbyfloat(call: &mut Call) -> Outcome {
    let parse = |text| LongDouble::parse(text).ok_or(Error::NOT_FLOAT);
    let key = call.key(1);
    let mut string = call.db.write_or_create::<Str>(key)?;
    let old = if string.is_new() { LongDouble::ZERO } else { parse(&string)? };
    let new =
        Some(old + parse(call.args[2])?).filter(|sum| sum.is_finite()).ok_or(Error::NOT_FINITE)?.to_text();
    string.change(INCRBYFLOAT, |string| string.set_float_text(&new));
    // Another machine might round the sum differently.
    call.core.stream.rewrite(|command| command.args([b"SET", key.bytes, &new, b"KEEPTTL"]));
    call.reply.bulk(&new);
    Ok(())
}
