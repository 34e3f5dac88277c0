//! Pushing, popping and moving at the ends of lists, at once or after waiting.

use std::ops::Range;

use crate::collections::End;
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::multi_pop::MultiPop;
use crate::commands::support::time::timeout_in_seconds;
use crate::engine::command::Handler;
use crate::engine::{Awaited, Wake};
use crate::keyspace::Edit;
use crate::sys::UnixMillis;
use crate::value::{Kind, List, Tuning};

const fn pusher(
    name: &'static str,
    since: &'static str,
    handler: Handler<Services>,
    summary: &'static str,
) -> Command {
    Command::new(name, -3, handler).flags(&[Write, DenyOom, Fast]).keys(Keys::at(1, &[RW, Insert])).docs(
        since,
        "key element...",
        summary,
    )
}

const fn popper(name: &'static str, handler: Handler<Services>, summary: &'static str) -> Command {
    Command::new(name, -2, handler).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Access, Delete])).docs(
        "1.0.0",
        "key [count:int]",
        summary,
    )
}

const fn waiting_popper(name: &'static str, handler: Handler<Services>, summary: &'static str) -> Command {
    Command::new(name, -3, handler)
        .flags(&[Write, Blocking])
        .keys(Keys::range(1, -2, 1, &[RW, Access, Delete]))
        .docs("2.0.0", "key... timeout:float", summary)
}

const fn mover(name: &'static str, arity: i32, handler: Handler<Services>) -> Command {
    Command::new(name, arity, handler)
        .keys(Keys::at(1, &[RW, Access, Delete]))
        .keys(Keys::at(2, &[RW, Insert]))
}

pub const FAMILY: Family = Family {
    group: Group::List,
    commands: &[
        pusher("lpush", "1.0.0", |call| push(call, End::Front), "Adds elements at the front of a list."),
        pusher("rpush", "1.0.0", |call| push(call, End::Back), "Adds elements at the back of a list."),
        pusher("lpushx", "2.2.0", |call| pushx(call, End::Front), "As LPUSH, if the list exists."),
        pusher("rpushx", "2.2.0", |call| pushx(call, End::Back), "As RPUSH, if the list exists."),
        popper("lpop", |call| pop(call, End::Front), "Takes elements from the front of a list."),
        popper("rpop", |call| pop(call, End::Back), "Takes elements from the back of a list."),
        waiting_popper(
            "blpop",
            |call| bpop(call, End::Front),
            "Waits for any of some lists, and takes its first element.",
        ),
        waiting_popper(
            "brpop",
            |call| bpop(call, End::Back),
            "Waits for any of some lists, and takes its last element.",
        ),
        Command::new("lmpop", -4, lmpop).flags(&[Write]).keys(Keys::counted(1, &[RW, Access, Delete])).docs(
            "7.0.0",
            "numkeys:int key... <LEFT|RIGHT> [COUNT count:int]",
            "Takes elements from the first of some lists that has any.",
        ),
        Command::new("blmpop", -5, blmpop)
            .flags(&[Write, Blocking])
            .keys(Keys::counted(2, &[RW, Access, Delete]))
            .docs(
                "7.0.0",
                "timeout:float numkeys:int key... <LEFT|RIGHT> [COUNT count:int]",
                "As LMPOP, but waits for an element.",
            ),
        mover("lmove", 5, |call| lmove(call, named_ends(call)?)).flags(&[Write, DenyOom]).docs(
            "6.2.0",
            "source:key destination:key <LEFT|RIGHT> <LEFT|RIGHT>",
            "Takes an element from an end of one list to an end of another.",
        ),
        mover("blmove", 6, |call| blmove(call, named_ends(call)?, "LMOVE"))
            .flags(&[Write, DenyOom, Blocking])
            .docs(
                "6.2.0",
                "source:key destination:key <LEFT|RIGHT> <LEFT|RIGHT> timeout:float",
                "As LMOVE, but waits for an element.",
            ),
        mover("rpoplpush", 3, |call| lmove(call, BACK_TO_FRONT)).flags(&[Write, DenyOom]).docs(
            "1.2.0",
            "source:key destination:key",
            "An older form of LMOVE with RIGHT LEFT.",
        ),
        mover("brpoplpush", 4, |call| blmove(call, BACK_TO_FRONT, "RPOPLPUSH"))
            .flags(&[Write, DenyOom, Blocking])
            .docs(
                "2.2.0",
                "source:key destination:key timeout:float",
                "An older form of BLMOVE with RIGHT LEFT.",
            ),
    ],
};

const END_WORDS: [&str; 2] = ["LEFT", "RIGHT"];
const BACK_TO_FRONT: [End; 2] = [End::Back, End::Front];

#[inline]
fn push_event(end: End) -> Event {
    Event::new(Class::List, if end == End::Front { "lpush" } else { "rpush" })
}

/// Its name is also that of the command that replays it.
#[inline]
fn pop_event(end: End) -> Event {
    Event::new(Class::List, if end == End::Front { "lpop" } else { "rpop" })
}

/// Returns the new length.
#[inline(always)]
fn push_onto(mut list: Edit<List>, end: End, elements: &[&[u8]], tuning: &Tuning) -> usize {
    list.change(push_event(end), |list| (list.push(end, elements, tuning), list.len())).1
}

fn push(call: &mut Call, end: End) -> Outcome {
    let list = call.db.write_or_create(call.key(1))?;
    call.reply.integer(push_onto(list, end, &call.args[2..], &call.core.tuning));
    Ok(())
}

fn pushx(call: &mut Call, end: End) -> Outcome {
    let list = call.db.write(call.key(1))?;
    call.reply.integer(list.map_or(0, |list| push_onto(list, end, &call.args[2..], &call.core.tuning)));
    Ok(())
}

/// Replies with one element, or with an array if there is a count. Returns how many it took.
#[inline(always)]
fn pop_from(
    mut list: Edit<List>,
    end: End,
    count: Option<usize>,
    reply: &mut Reply,
    tuning: &Tuning,
) -> usize {
    if let Some(count) = count {
        reply.array(count.min(list.len()));
    }
    list.change(pop_event(end), |list| {
        list.pop(end, count.unwrap_or(1), tuning, |element| reply.element(element))
    })
}

fn pop(call: &mut Call, end: End) -> Outcome {
    let count = match *call.args {
        [_, _] => None,
        [_, _, count] => Some(args::count(count)?),
        _ => return Err(call.arity_error()),
    };
    match call.db.write(call.key(1))? {
        Some(list) => _ = pop_from(list, end, count, call.reply, &call.core.tuning),
        None if count.is_some() => call.reply.null_array(),
        None => call.reply.null(),
    }
    Ok(())
}

/// Pops from the first list among the arguments at `keys`, and names it. False if there is none.
fn pop_first(call: &mut Call, keys: Range<usize>, end: End, count: Option<usize>) -> Result<bool, Error> {
    for key in call.keys_from(keys.start).take(keys.len()) {
        let Some(list) = call.db.write(key)? else { continue };
        call.reply.array(2);
        call.reply.bulk(key.bytes);
        let popped = pop_from(list, end, count, call.reply, &call.core.tuning);
        call.core.stream.rewrite(|command| {
            command.arg(pop_event(end).name.to_ascii_uppercase()).arg(key.bytes);
            if count.is_some() { command.integer(popped) } else { command }
        });
        return Ok(true);
    }
    Ok(false)
}

fn wait_for(call: &mut Call, keys: Range<usize>, until: UnixMillis, nothing: fn(&mut Reply)) {
    call.block(Awaited { keys: &call.args[keys], wake: Wake::Holding(Kind::List), until, nothing });
}

fn bpop(call: &mut Call, end: End) -> Outcome {
    let keys = 1..call.args.len() - 1;
    let until = timeout_in_seconds(call.args[keys.end], call.db.now())?;
    if !pop_first(call, keys.clone(), end, None)? {
        wait_for(call, keys, until, Reply::null_array);
    }
    Ok(())
}

fn lmpop(call: &mut Call) -> Outcome {
    let MultiPop { keys, end, count } = MultiPop::parse(call.args, 1, END_WORDS)?;
    if !pop_first(call, keys, end, Some(count))? {
        call.reply.null_array();
    }
    Ok(())
}

fn blmpop(call: &mut Call) -> Outcome {
    let MultiPop { keys, end, count } = MultiPop::parse(call.args, 2, END_WORDS)?;
    let until = timeout_in_seconds(call.args[1], call.db.now())?;
    if !pop_first(call, keys.clone(), end, Some(count))? {
        wait_for(call, keys, until, Reply::null_array);
    }
    Ok(())
}

fn named_ends(call: &Call) -> Result<[End; 2], Error> {
    Ok([args::end(call.args[3], END_WORDS)?, args::end(call.args[4], END_WORDS)?])
}

/// Moves an element and replies with it. False if there is no source.
fn move_element(call: &mut Call, [from, to]: [End; 2]) -> Result<bool, Error> {
    let (source, destination, tuning) = (call.key(1), call.key(2), &call.core.tuning);
    let Some(mut list) = call.db.write::<List>(source)? else { return Ok(false) };
    let element = list.peek(from).expect("no list is empty").to_vec();
    call.reply.bulk(&element);
    if source.bytes == destination.bytes {
        list.change(push_event(to), |list| list.rotate(from, to, tuning));
        list.announce(pop_event(from));
        return Ok(true);
    }
    drop(list);
    // The push comes first, since it alone can fail.
    push_onto(call.db.write_or_create(destination)?, to, &[&element], tuning);
    let mut list = call.db.write::<List>(source)?.expect("it was just seen");
    list.complete(pop_event(from), |list| _ = list.pop(from, 1, tuning, |_| {}));
    Ok(true)
}

fn lmove(call: &mut Call, ends: [End; 2]) -> Outcome {
    if !move_element(call, ends)? {
        call.reply.null();
    }
    Ok(())
}

/// `plain_name` is the command that takes the same arguments but for the time-out.
fn blmove(call: &mut Call, ends: [End; 2], plain_name: &str) -> Outcome {
    let (timeout, plain_args) = call.args[1..].split_last().expect("the arity asks for a time-out");
    let until = timeout_in_seconds(timeout, call.db.now())?;
    if move_element(call, ends)? {
        call.core.stream.rewrite(|command| command.arg(plain_name).args(plain_args));
    } else {
        wait_for(call, 1..2, until, Reply::null);
    }
    Ok(())
}
