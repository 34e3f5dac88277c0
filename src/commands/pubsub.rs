//! Publishing messages, and subscribing to them.

use super::prelude::*;
use super::support::help;
use crate::collections::Glob;
use crate::engine::Topic;
use crate::engine::command::{Channels, Flag};

const SUBSCRIBING: &[Flag] = &[DenyOom, PubSub, NoScript, Loading, Stale, WhileSubscribed, Confirms];
const UNSUBSCRIBING: &[Flag] = &[PubSub, NoScript, Loading, Stale, WhileSubscribed, Confirms];
const PUBLISHING: &[Flag] = &[PubSub, Loading, Stale, Fast, MayReplicate];
const ASKING: &[Flag] = &[PubSub, Loading, Stale];

pub const FAMILY: Family = Family {
    group: Group::PubSub,
    commands: &[
        Command::new("subscribe", -2, |call| subscribe(call, Topic::Channel))
            .flags(SUBSCRIBING)
            .channels(Topic::Channel, Channels::All)
            .docs("2.0.0", "channel...", "Listens to channels."),
        Command::new("psubscribe", -2, |call| subscribe(call, Topic::Pattern))
            .flags(SUBSCRIBING)
            .channels(Topic::Pattern, Channels::All)
            .docs("2.0.0", "pattern...", "Listens to all channels that match patterns."),
        Command::new("ssubscribe", -2, |call| subscribe(call, Topic::ShardChannel))
            .flags(SUBSCRIBING)
            .channels(Topic::ShardChannel, Channels::All)
            .keys(Keys::from(1, &[NotKey]))
            .docs("7.0.0", "shardchannel...", "Listens to shard channels."),
        Command::new("unsubscribe", -1, |call| unsubscribe(call, Topic::Channel)).flags(UNSUBSCRIBING).docs(
            "2.0.0",
            "[channel...]",
            "Stops listening to these channels, or to all.",
        ),
        Command::new("punsubscribe", -1, |call| unsubscribe(call, Topic::Pattern)).flags(UNSUBSCRIBING).docs(
            "2.0.0",
            "[pattern...]",
            "Stops listening to these patterns, or to all.",
        ),
        Command::new("sunsubscribe", -1, |call| unsubscribe(call, Topic::ShardChannel))
            .flags(UNSUBSCRIBING)
            .keys(Keys::from(1, &[NotKey]))
            .docs("7.0.0", "[shardchannel...]", "Stops listening to these shard channels, or to all."),
        Command::new("publish", 3, publish).flags(PUBLISHING).channels(Topic::Channel, Channels::First).docs(
            "2.0.0",
            "channel message",
            "Sends a message to a channel's listeners, and counts them.",
        ),
        Command::new("spublish", 3, spublish)
            .flags(PUBLISHING)
            .channels(Topic::ShardChannel, Channels::First)
            .keys(Keys::at(1, &[NotKey]))
            .docs(
                "7.0.0",
                "shardchannel message",
                "Sends a message to a shard channel's listeners, and counts them.",
            ),
        Command::container("pubsub").subcommands(PUBSUB).docs("2.8.0", "", "Tells who is listening to what."),
    ],
};

const PUBSUB: &[Command] = &[
    Command::new("channels", -2, |call| channels(call, Topic::Channel)).flags(ASKING).docs(
        "2.8.0",
        "[pattern]",
        "Lists the channels that have listeners.",
    ),
    Command::new("shardchannels", -2, |call| channels(call, Topic::ShardChannel)).flags(ASKING).docs(
        "7.0.0",
        "[pattern]",
        "Lists the shard channels that have listeners.",
    ),
    Command::new("numsub", -2, |call| numsub(call, Topic::Channel)).flags(ASKING).docs(
        "2.8.0",
        "[channel...]",
        "Counts the listeners of channels.",
    ),
    Command::new("shardnumsub", -2, |call| numsub(call, Topic::ShardChannel)).flags(ASKING).docs(
        "7.0.0",
        "[shardchannel...]",
        "Counts the listeners of shard channels.",
    ),
    Command::new("numpat", 2, numpat).flags(ASKING).docs(
        "2.8.0",
        "",
        "Counts the patterns that have listeners.",
    ),
    help::command("6.2.0").acl(&[Category::Slow]),
];

fn subscribe(call: &mut Call, topic: Topic) -> Outcome {
    for name in &call.args[1..] {
        call.core.pubsub.subscribe(call.client, topic, name);
        confirm(call, topic, Some(name));
    }
    call.update_listeners();
    Ok(())
}

fn unsubscribe(call: &mut Call, topic: Topic) -> Outcome {
    let all: Vec<_> = match call.args {
        [_] => call.core.pubsub.subscriptions(call.client, topic).cloned().collect(),
        _ => Vec::new(),
    };
    if all.is_empty() && call.args.len() == 1 {
        confirm(call, topic, None);
    }
    for name in all.iter().map(|name| &**name).chain(call.args[1..].iter().copied()) {
        call.core.pubsub.unsubscribe(call.client, topic, name);
        confirm(call, topic, Some(name));
    }
    call.update_listeners();
    Ok(())
}

/// Says how many subscriptions are left. Channels and patterns are counted together.
fn confirm(call: &mut Call, topic: Topic, name: Option<&[u8]>) {
    let count = |topic| call.core.pubsub.subscription_count(call.client, topic);
    let left = if topic == Topic::ShardChannel {
        count(topic)
    } else {
        count(Topic::Channel) + count(Topic::Pattern)
    };
    call.reply.push(3);
    call.reply.bulk(call.command.command.name);
    call.reply.bulk_or_null(name);
    call.reply.integer(left);
}

fn publish(call: &mut Call) -> Outcome {
    call.reply.integer(call.core.pubsub.publish(call.args[1], call.args[2], &mut call.core.clients));
    call.repeat_to_replicas();
    Ok(())
}

fn spublish(call: &mut Call) -> Outcome {
    call.reply.integer(call.core.pubsub.publish_to_shard(call.args[1], call.args[2], &mut call.core.clients));
    call.repeat_to_replicas();
    Ok(())
}

fn channels(call: &mut Call, topic: Topic) -> Outcome {
    let pattern = match call.args {
        [_, _] => None,
        [_, _, pattern] => Some(Glob::new(pattern)),
        _ => return Err(Error::subcommand_syntax("pubsub", call.args[1])),
    };
    let names = call
        .core
        .pubsub
        .names(topic)
        .filter(|name| pattern.as_ref().is_none_or(|pattern| pattern.matches(name)));
    call.reply.bulks(names.collect::<Vec<_>>());
    Ok(())
}

fn numsub(call: &mut Call, topic: Topic) -> Outcome {
    call.reply.array(2 * (call.args.len() - 2));
    for name in &call.args[2..] {
        call.reply.bulk(name);
        call.reply.integer(call.core.pubsub.subscriber_count(topic, name));
    }
    Ok(())
}

fn numpat(call: &mut Call) -> Outcome {
    call.reply.integer(call.core.pubsub.names(Topic::Pattern).len());
    Ok(())
}
