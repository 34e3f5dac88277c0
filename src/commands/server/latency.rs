//! `LATENCY`: when the server held up its clients, and how long each command takes.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::info::Report;
use crate::commands::Listed;
use crate::commands::prelude::*;
use crate::commands::support::privilege::ADMIN;
use crate::commands::support::{help, tips};
use crate::engine::observe::{Histogram, Series};
use crate::sys::TickRate;

const fn report(name: &'static str, arity: i32, handler: fn(&mut Call) -> Outcome) -> Command {
    Command::new(name, arity, handler).flags(ADMIN).tips(&[
        tips::VARYING_OUTPUT,
        tips::ALL_NODES,
        tips::SPECIAL_RESPONSE,
    ])
}

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::container("latency").subcommands(LATENCY).docs(
        "2.8.13",
        "",
        "Tells what has kept clients waiting.",
    )],
};

const LATENCY: &[Command] = &[
    report("latest", 2, latest).docs("2.8.13", "", "Gives the last spike of each event, and its worst."),
    report("history", 3, history).docs(
        "2.8.13",
        "event",
        "Gives the time and milliseconds of an event's spikes.",
    ),
    report("graph", 3, graph).docs("2.8.13", "event", "Draws an event's spikes."),
    report("doctor", 2, doctor).docs("2.8.13", "", "Sums up the spikes, with advice."),
    report("histogram", -2, histogram).docs(
        "7.0.0",
        "[command...]",
        "Counts the calls of commands by how long they took.",
    ),
    Command::new("reset", -2, reset).flags(ADMIN).tips(&[tips::ALL_NODES, tips::SUM]).docs(
        "2.8.13",
        "[event...]",
        "Forgets the spikes of these events, or of all.",
    ),
    help::command("2.8.13"),
];

/// By the start of an event's name.
const ADVICE: &[(&str, &str)] = &[
    ("command", "SLOWLOG GET names the commands, once slowlog-log-slower-than is low enough."),
    (
        "fast-command",
        "These do little work, so the system paused the server: look for swapping or a busy host.",
    ),
    ("fork", "Forking takes longer with more memory, and far longer without transparent huge pages."),
    ("aof", "The disk is slow to take the log. A weaker appendfsync waits for it less."),
    ("expire", "Large values are freed in the background unless lazyfree-lazy-expire is off."),
    ("eviction", "A lower maxmemory-eviction-tenacity evicts in shorter steps."),
];

fn series<'a>(call: &'a Call) -> Option<&'a Series> {
    call.core.observers.spikes.by_event.get(str::from_utf8(call.args[2]).ok()?)
}

fn latest(call: &mut Call) -> Outcome {
    let (reply, events) = (&mut *call.reply, &call.core.observers.spikes.by_event);
    reply.array(events.len());
    for (event, series) in events {
        let last = series.samples[series.samples.len() - 1];
        reply.array(4);
        reply.field(event).integer(last.unix_seconds);
        reply.integer(last.millis);
        reply.integer(series.worst_millis);
    }
    Ok(())
}

fn history(call: &mut Call) -> Outcome {
    let samples = series(call).map(|series| series.samples.clone()).unwrap_or_default();
    call.reply.array(samples.len());
    for sample in samples {
        call.reply.array(2);
        call.reply.integer(sample.unix_seconds);
        call.reply.integer(sample.millis);
    }
    Ok(())
}

fn graph(call: &mut Call) -> Outcome {
    const BAR_WIDTH: u64 = 56;
    let series = series(call)
        .ok_or_else(|| Error::quoting("ERR No samples available for event '", call.args[2], "'"))?;
    let (low, high) = series
        .samples
        .iter()
        .fold((u64::MAX, 1), |(low, high), it| (low.min(it.millis), high.max(it.millis)));
    let (event, worst) = (call.args[2].escape_ascii(), series.worst_millis);
    let mut text = format!("{event} - high {high} ms, low {low} ms (all time high {worst} ms)\n");
    for sample in &series.samples {
        let (age, bar) =
            (call.db.now().0 / 1000 - sample.unix_seconds, (sample.millis * BAR_WIDTH).div_ceil(high));
        _ = writeln!(text, "{age:>7} s ago {} {} ms", "#".repeat(bar as usize), sample.millis);
    }
    call.reply.verbatim(text);
    Ok(())
}

fn doctor(call: &mut Call) -> Outcome {
    let mut text = String::new();
    for (event, Series { samples, worst_millis }) in &call.core.observers.spikes.by_event {
        let (count, total) = (samples.len() as u64, samples.iter().map(|sample| sample.millis).sum::<u64>());
        let advice =
            ADVICE.iter().find(|(start, _)| event.starts_with(start)).map_or("", |(_, advice)| advice);
        _ = writeln!(
            text,
            "{event}: {count} latency spikes, {} ms on average, {worst_millis} ms at worst. {advice}",
            total / count
        );
    }
    call.reply.verbatim(match call.core.config.latency_monitor_threshold {
        _ if !text.is_empty() => &text,
        0 => "Latency monitoring is disabled. CONFIG SET latency-monitor-threshold <milliseconds> enables it.\n",
        _ => "No latency spike has been seen.\n",
    });
    Ok(())
}

fn reset(call: &mut Call) -> Outcome {
    let (events, named) = (&mut call.core.observers.spikes.by_event, &call.args[2..]);
    let before = events.len();
    events.retain(|event, _| !named.is_empty() && !named.contains(&event.as_bytes()));
    call.reply.integer(before - events.len());
    Ok(())
}

fn histogram(call: &mut Call) -> Outcome {
    let (table, stats) = (call.table, &call.core.stats.commands);
    let with_subcommands = |listed| std::iter::once(listed).chain(table.subcommands(listed));
    let mut commands: Vec<&Listed> = match &call.args[2..] {
        [] => table.all().iter().collect(),
        names => {
            names.iter().filter_map(|name| table.with_full_name(name)).flat_map(with_subcommands).collect()
        }
    };
    let mut is_wanted = Vec::from_iter(stats.iter().map(|stats| stats.durations.count() > 0));
    commands.retain(|listed| std::mem::take(&mut is_wanted[listed.id.index()]));
    call.reply.map(commands.len());
    for listed in commands {
        describe(
            call.reply.field(&listed.full_name),
            &stats[listed.id.index()].durations,
            call.core.timer.rate(),
        );
    }
    Ok(())
}

/// For each power of two microseconds that adds any, the calls that took no longer.
fn describe(reply: &mut Reply, durations: &Histogram, rate: TickRate) {
    let (mut cumulative, mut calls) = (BTreeMap::new(), 0);
    for (longest, count) in durations.bands() {
        calls += count;
        cumulative.insert(rate.duration(longest).as_nanos().div_ceil(1000).next_power_of_two(), calls);
    }
    reply.map(2);
    reply.field("calls").integer(calls);
    reply.field("histogram_usec").map(cumulative.len());
    for (micros, calls) in cumulative {
        reply.integer(micros);
        reply.integer(calls);
    }
}

/// `INFO latencystats`.
pub fn percentiles(call: &Call, report: &mut Report) {
    let (config, rate) = (&call.core.config, call.core.timer.rate());
    let commands = call.table.all().iter().zip(&call.core.stats.commands);
    for (listed, stats) in
        commands.filter(|(_, stats)| config.latency_tracking && stats.durations.count() > 0)
    {
        let micros = |percent| rate.duration(stats.durations.percentile(percent)).as_secs_f64() * 1e6;
        let figures =
            config.latency_tracking_info_percentiles.iter().map(|&it| format!("p{it}={:.3}", micros(it)));
        report.field(
            format_args!("latency_percentiles_usec_{}", listed.full_name),
            Vec::from_iter(figures).join(","),
        );
    }
}
