//! The longest that a second client waits while the server does something large.
//!
//! One thread drives both clients, so that neither waits for the other's turn on their core.

use std::thread;
use std::time::{Duration, Instant};

use crate::Result;
use crate::cache::{EAGER_DEFRAG, fragment};
use crate::measure::{Measure, milliseconds};
use crate::subject::Subject;
use crate::support::encode;
use crate::table::hundred;
use crate::workload::Target::{AboveBaseline, AtMost, Baseline};
use crate::workload::{Dataset, Workload};

const MILLIONS_5: usize = 5_000_000;
/// Long enough for the freeing that follows a command, and for pages to start going back to the system.
const WATCH: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_micros(100);

static KEYS: Dataset = Dataset(MILLIONS_5 / 100, |n| hundred("MSET", n, |n| format!("key:{n:012} xxx")));
static HASH: Dataset = Dataset(MILLIONS_5 / 100, |n| hundred("HSET hash", n, |n| format!("{n:012} xxx")));
/// The sweep is held back until all are due.
static DUE_KEYS: Dataset = Dataset(MILLIONS_5 + 1, |n| match n {
    0 => "DEBUG SET-ACTIVE-EXPIRE 0".into(),
    _ => format!("SET key:{n:012} xxx PX 100"),
});
const DEBUG: &[&str] = &["--enable-debug-command", "yes"];

pub fn workloads() -> Vec<Workload> {
    let stall =
        |name, take| Workload::new(name, Measure::Timed("longest wait, ms", take), AboveBaseline(2.0));
    let expiry = Measure::Timed("ms until all are gone", |subject| Ok(expire(subject)?.duration));
    vec![
        Workload { target: Baseline, ..stall("Idle", |subject| stall_after(subject, "PING")) },
        stall("Growing to 20 million keys", grow),
        stall("Expiring 5 million keys", |subject| Ok(expire(subject)?.longest)).on(&DUE_KEYS).with(DEBUG),
        stall("DEL of 5 million fields", |subject| stall_after(subject, "DEL hash")).on(&HASH),
        stall("FLUSHALL of 5 million keys", |subject| stall_after(subject, "FLUSHALL")).on(&KEYS),
        stall("Defragmenting 2 million keys", defragment).with(EAGER_DEFRAG),
        Workload::new("Time to expire 5 million keys", expiry, AtMost(2000.0)).on(&DUE_KEYS).with(DEBUG),
    ]
}

/// In milliseconds.
struct Waits {
    longest: f64,
    duration: f64,
}

/// Sends `command`, while the second client asks for `DBSIZE` until `is_over` given that and the time so far.
fn watch(subject: &mut Subject, command: &str, is_over: fn(i64, Duration) -> bool) -> Result<Waits> {
    let (mut second, mut longest) = (subject.connect(), Duration::ZERO);
    second.call(&["PING"]);
    // Whatever loading has left for the background is not what is being measured.
    thread::sleep(Duration::from_secs(1));
    let started = Instant::now();
    subject.client.send_raw(&encode(&Vec::from_iter(command.split(' '))))?;
    loop {
        let asked = Instant::now();
        let keys = second.call(&["DBSIZE"]).integer();
        longest = longest.max(asked.elapsed());
        if is_over(keys, started.elapsed()) {
            let waits = Waits { longest: milliseconds(longest), duration: milliseconds(started.elapsed()) };
            return subject.read_reply().map(|_| waits);
        }
        thread::sleep(PAUSE);
    }
}

fn stall_after(subject: &mut Subject, command: &str) -> Result<f64> {
    Ok(watch(subject, command, |_, elapsed| elapsed > WATCH)?.longest)
}

fn expire(subject: &mut Subject) -> Result<Waits> {
    watch(subject, "DEBUG SET-ACTIVE-EXPIRE 1", |keys, _| keys == 0)
}

fn defragment(subject: &mut Subject) -> Result<f64> {
    fragment(subject, 2_000_000)?;
    let longest = stall_after(subject, "CONFIG SET activedefrag yes")?;
    if subject.counter("active_defrag_hits")? == 0 { Err("nothing was moved".into()) } else { Ok(longest) }
}

/// A wait lasts until both clients have their replies, so no stall can slip between two.
fn grow(subject: &mut Subject) -> Result<f64> {
    let (mut second, mut longest) = (subject.connect(), Duration::ZERO);
    for batch in 0..4 * MILLIONS_5 / 100 {
        let keys = (100 * batch..100 * (batch + 1)).map(|n| itoa::Buffer::new().format(n).to_owned());
        let keys = Vec::from_iter(keys);
        let words = ["MSET"].into_iter().chain(keys.iter().flat_map(|key| [key, "xxx"]));
        let (request, asked) = (encode(&Vec::from_iter(words)), Instant::now());
        subject.client.send_raw(&request)?;
        second.call(&["PING"]);
        subject.read_reply()?;
        longest = longest.max(asked.elapsed());
    }
    Ok(milliseconds(longest))
}
