//! `HOTKEYS`: finding the keys that cost the most.

use super::info::Report;
use crate::commands::prelude::*;
use crate::commands::support::{help, tips};
use crate::engine::observe::{HotKeys, Metric, Plan};
use crate::sys::UnixMillis;

const fn command(name: &'static str, arity: i32, handler: fn(&mut Call) -> Outcome) -> Command {
    Command::new(name, arity, handler).flags(&[Admin, NoScript]).tips(&[tips::SPECIAL_REQUEST])
}

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::container("hotkeys").subcommands(HOTKEYS).docs(
        "8.6.0",
        "",
        "Finds the keys that cost the most.",
    )],
};

const HOTKEYS: &[Command] =
    &[
        command("start", -2, start).docs(
            "8.6.0",
            "METRICS count:int [CPU] [NET] [COUNT k:int] [DURATION seconds:int] [SAMPLE ratio:int]",
            "Starts to weigh keys by time, by traffic, or by both.",
        ),
        command("stop", 2, stop).docs("8.6.0", "", "Stops weighing keys, and keeps the results."),
        command("get", 2, get)
            .tips(&[tips::VARYING_OUTPUT, tips::SPECIAL_REQUEST, tips::SPECIAL_RESPONSE])
            .docs("8.6.0", "", "Returns the heaviest keys so far."),
        command("reset", 2, reset).docs("8.6.0", "", "Drops the results."),
        help::command("8.6.1"),
    ];

const LAST_SLOT: u16 = 16_383;

const ALREADY_ACTIVE: Error = Error::new("ERR hotkey tracking session already in progress");
const STILL_ACTIVE: Error = Error::new("ERR hotkey tracking session in progress, stop tracking first");
const NO_METRICS: Error = Error::new("ERR METRICS parameter is required");
const NO_VALID_METRIC: Error = Error::new("ERR METRICS no valid metrics passed. Supported: CPU|NET");
const TOO_FEW_METRICS: Error = Error::new("ERR METRICS count does not match number of metric types provided");
const NO_SLOTS: Error = Error::new("ERR SLOTS parameter cannot be used in non-cluster mode");

fn is_active(call: &Call) -> bool {
    call.core.observers.hot_keys.as_ref().is_some_and(HotKeys::is_active)
}

fn up_to(arg: &[u8], max: i32, otherwise: &'static str) -> Result<u32, Error> {
    args::integer_in(arg, 1..=max.into()).map(|number| number as u32).or(Err(Error::new(otherwise)))
}

fn start(call: &mut Call) -> Outcome {
    if is_active(call) {
        return Err(ALREADY_ACTIVE);
    }
    let mut options = Options::new(&call.args[2..]);
    let metrics = parse_metrics(&mut options)?;
    let mut plan = Plan { metrics, reported_keys: 10, sample_ratio: 1, until: UnixMillis::NEVER };
    while let Some(option) = options.keyword() {
        match (&*option, options.value()?) {
            (b"COUNT", count) => {
                plan.reported_keys = up_to(count, 64, "ERR COUNT must be between 1 and 64")? as usize
            }
            (b"SAMPLE", ratio) => {
                plan.sample_ratio = up_to(ratio, i32::MAX, "ERR SAMPLE ratio must be positive")?
            }
            (b"DURATION", seconds) => {
                let seconds = up_to(seconds, 1_000_000, "ERR DURATION must be between 1 and 1000000")?;
                plan.until = call.db.now().plus_millis(i64::from(seconds) * 1000);
            }
            (b"SLOTS", _) => return Err(NO_SLOTS),
            _ => return Err(Error::SYNTAX),
        }
    }
    call.nested().0.start_hot_keys(plan);
    call.reply.ok();
    Ok(())
}

/// Unknown metrics are passed over, so that a client can ask for those of later versions.
fn parse_metrics(options: &mut Options) -> Result<Vec<Metric>, Error> {
    options.keyword().filter(|word| **word == *b"METRICS").ok_or(NO_METRICS)?;
    let count = up_to(options.value().or(Err(NO_METRICS))?, 2, "ERR METRICS count must be > 0 and <= 2")?;
    let mut metrics = Vec::new();
    for _ in 0..count {
        let (metric, name) = match &*options.keyword().ok_or(TOO_FEW_METRICS)? {
            b"CPU" => (Metric::Time, "CPU"),
            b"NET" => (Metric::Traffic, "NET"),
            _ => continue,
        };
        if metrics.contains(&metric) {
            return Err(format!("ERR METRICS {name} defined more than once!").into());
        }
        metrics.push(metric);
    }
    if metrics.is_empty() { Err(NO_VALID_METRIC) } else { Ok(metrics) }
}

fn stop(call: &mut Call) -> Outcome {
    if call.nested().0.stop_hot_keys() {
        call.reply.ok()
    } else {
        call.reply.null()
    }
    Ok(())
}

fn reset(call: &mut Call) -> Outcome {
    if is_active(call) {
        return Err(STILL_ACTIVE);
    }
    call.core.observers.hot_keys = None;
    call.reply.ok();
    Ok(())
}

fn get(call: &mut Call) -> Outcome {
    let now = call.nested().0.hot_keys_reading();
    let reply = &mut *call.reply;
    let Some(session) = &call.core.observers.hot_keys else {
        reply.null();
        return Ok(());
    };
    let (start, end) = (session.start, session.end.unwrap_or(now));
    let [by_time, by_traffic] =
        [Metric::Time, Metric::Traffic].map(|metric| session.plan.metrics.contains(&metric));
    reply.array(1);
    reply.map(7 + 3 * usize::from(by_time) + 2 * usize::from(by_traffic));
    reply.field("tracking-active").flag(session.is_active());
    reply.field("sample-ratio").integer(session.plan.sample_ratio);
    reply.field("selected-slots").array(1);
    reply.array(2);
    [0, LAST_SLOT].into_iter().for_each(|slot| reply.integer(slot));
    reply.field("all-commands-all-slots-us").integer(session.total(Metric::Time) / 1000);
    reply.field("net-bytes-all-commands-all-slots").integer(session.total(Metric::Traffic));
    reply.field("collection-start-time-unix-ms").integer(start.time.0);
    reply.field("collection-duration-ms").integer(end.time.since(start.time).as_millis());
    if by_time {
        reply
            .field("total-cpu-time-user-ms")
            .integer(end.cpu.user.saturating_sub(start.cpu.user).as_millis());
        reply
            .field("total-cpu-time-sys-ms")
            .integer(end.cpu.system.saturating_sub(start.cpu.system).as_millis());
    }
    if by_traffic {
        reply.field("total-net-bytes").integer(end.traffic_bytes - start.traffic_bytes);
    }
    for (metric, name, unit) in [(Metric::Time, "by-cpu-time-us", 1000), (Metric::Traffic, "by-net-bytes", 1)]
    {
        if session.plan.metrics.contains(&metric) {
            let keys = session.top(metric);
            reply.field(name).array(2 * keys.len());
            for (key, weight) in keys {
                reply.bulk(key);
                reply.integer(weight.div_ceil(unit));
            }
        }
    }
    Ok(())
}

/// `INFO hotkeys`.
pub fn report(call: &Call, report: &mut Report) {
    if let Some(session) = &call.core.observers.hot_keys {
        report.field("hotkeys-tracking-active", u8::from(session.is_active()));
    }
}
