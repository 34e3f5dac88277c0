//! A primary and one replica of the same kind. The replica runs on the clients' core.

use std::thread;
use std::time::{Duration, Instant};

use crate::Result;
use crate::host::{Host, cpu_time};
use crate::measure::{Measure, drive, milliseconds};
use crate::subject::Subject;
use crate::table::hundred;
use crate::workload::Target::Ratio;
use crate::workload::{Dataset, Traffic, Workload};

const SETS: usize = 2_000_000;
const PATIENCE: Duration = Duration::from_secs(120);
const AT_ONCE: &[&str] = &["--repl-diskless-sync-delay", "0"];

static MILLION_KEYS: Dataset = Dataset(10_000, |n| hundred("MSET", n, |n| format!("key:{n:012} xxx")));
static MILLIONS_5: Dataset = Dataset(50_000, |n| hundred("MSET", n, |n| format!("key:{n:012} val:{n:012}")));

pub fn workloads() -> Vec<Workload> {
    let row = |name, unit, take| Workload::new(name, Measure::Paired(unit, take), Ratio(2.0)).with(AT_ONCE);
    vec![
        row("Full sync of 5 million keys", "ms", |_, primary, replica| {
            Ok(milliseconds(attach(primary, replica)?))
        })
        .on(&MILLIONS_5),
        row("SET, on the primary", "CPU ns per request", |host, primary, replica| {
            Ok(sets(host, primary, replica)?[0])
        })
        .on(&MILLION_KEYS),
        row("SET, on the replica", "CPU ns per request", |host, primary, replica| {
            Ok(sets(host, primary, replica)?[1])
        })
        .on(&MILLION_KEYS),
    ]
}

/// Returns the time from `REPLICAOF` until the replica serves the primary's data.
fn attach(primary: &mut Subject, replica: &mut Subject) -> Result<Duration> {
    let port = primary.counter("tcp_port")?;
    let started = Instant::now();
    replica.load(0..1, |_| format!("REPLICAOF 127.0.0.1 {port}"))?;
    wait_until(|| {
        Ok(replica.client.call(&["INFO", "replication"]).text().contains("master_link_status:up"))
    })?;
    let elapsed = started.elapsed();
    let is_whole = replica.client.call(&["DBSIZE"]) == primary.client.call(&["DBSIZE"]);
    if is_whole { Ok(elapsed) } else { Err("the replica lacks keys".into()) }
}

/// The CPU of each server for a request, until the replica has them all.
fn sets(host: &Host, primary: &mut Subject, replica: &mut Subject) -> Result<[f64; 2]> {
    attach(primary, replica)?;
    primary.load(0..2, |n| ["SET ready 1", "WAIT 1 0"][n].into())?;
    let pids = [primary.pid(), replica.pid()];
    let before = [cpu_time(pids[0])?, cpu_time(pids[1])?];
    drive(host, primary, &Traffic::new(SETS, "SET key:__rand_int__ xxx"))?;
    let end = primary.counter("master_repl_offset")?;
    wait_until(|| Ok(replica.counter("master_repl_offset")? >= end))?;
    if primary.counter("sync_full")? > 1 {
        return Err("the replica was cut off".into());
    }
    let each = |server: usize| {
        cpu_time(pids[server]).map(|after| (after - before[server]).as_nanos() as f64 / SETS as f64)
    };
    Ok([each(0)?, each(1)?])
}

fn wait_until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !is_done()? {
        if started.elapsed() > PATIENCE {
            return Err("the replica never catches up".into());
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}
