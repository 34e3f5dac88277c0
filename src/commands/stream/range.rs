//! Reading a stream by its ids.

use super::{ids, reply_with_entry};
use crate::commands::prelude::*;
use crate::value::Stream;

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[
        Command::new("xlen", 2, xlen).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO])).docs(
            "5.0.0",
            "key",
            "Returns the number of entries in a stream.",
        ),
        Command::new("xrange", -4, |call| range(call, Order::Rising))
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .docs("5.0.0", "key start end [COUNT count:int]", "Returns the entries between two ids."),
        Command::new("xrevrange", -4, |call| range(call, Order::Falling))
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .docs(
                "5.0.0",
                "key end start [COUNT count:int]",
                "Returns the entries between two ids, newest first.",
            ),
    ],
};

#[derive(Clone, Copy)]
enum Order {
    Rising,
    Falling,
}

fn xlen(call: &mut Call) -> Outcome {
    let stream = call.db.read::<Stream>(call.key(1))?;
    call.reply.integer(stream.map_or(0, |stream| stream.log.len()));
    Ok(())
}

fn range(call: &mut Call, order: Order) -> Outcome {
    let ids = match order {
        Order::Rising => ids::range(call.args[2], call.args[3])?,
        Order::Falling => ids::range(call.args[3], call.args[2])?,
    };
    let (mut count, mut options) = (usize::MAX, Options::new(&call.args[4..]));
    while let Some(option) = options.keyword() {
        match &*option {
            b"COUNT" => count = args::integer(options.value()?)?.try_into().unwrap_or(0),
            _ => return Err(Error::SYNTAX),
        }
    }
    let (key, reply) = (call.key(1), &mut *call.reply);
    match (call.db.read::<Stream>(key)?, order) {
        (None, _) => reply.array(0),
        _ if count == 0 => reply.null_array(),
        (Some(stream), Order::Rising) => {
            _ = reply.array_of(stream.log.range(ids).take(count), reply_with_entry)
        }
        (Some(stream), Order::Falling) => {
            reply.array_of(stream.log.range_backwards(ids).take(count), reply_with_entry);
        }
    }
    Ok(())
}
