//! The server as a cache: how often it misses, and how much it keeps resident.
//!
//! Traffic comes at a fixed rate, since eviction goes by the clock. So the machine's load hardly matters.

use std::time::{Duration, Instant};
use std::{env, thread};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::host::resident_bytes;
use crate::measure::{MEBIBYTE, Measure};
use crate::subject::Subject;
use crate::support::encode;
use crate::workload::Target::{AtMost, Ratio};
use crate::workload::Workload;
use crate::{Result, SERVERS};

const TICKS_PER_SECOND: u32 = 100;
static FILLER: [u8; 16 << 10] = [b'x'; 16 << 10];

/// The peers stop at the first of these limits that they meet, so both are lowered.
pub const EAGER_DEFRAG: &[&str] =
    &["--active-defrag-ignore-bytes", "1mb", "--active-defrag-threshold-lower", "5"];

pub fn workloads() -> Vec<Workload> {
    let misses = |name| Workload::new(name, Measure::Steady("% missed", miss_percent), Ratio(1.0));
    vec![
        misses("Zipf, allkeys-lru").with(&["--maxmemory", "32mb", "--maxmemory-policy", "allkeys-lru"]),
        misses("Zipf, allkeys-lfu").with(&["--maxmemory", "32mb", "--maxmemory-policy", "allkeys-lfu"]),
        Workload::new("After defragmenting", Measure::Steady("RSS / used memory", packed_ratio), AtMost(1.2))
            .with(EAGER_DEFRAG),
        Workload::new("Churn", Measure::Churn, Ratio(1.0)).with(&[
            "--maxmemory",
            "1gb",
            "--maxmemory-policy",
            "allkeys-lru",
        ]),
    ]
}

/// Counts from 0, and gives each number no sooner than its turn.
fn ticks(seconds: u32) -> impl Iterator<Item = u32> {
    let started = Instant::now();
    let wait = move |&tick: &u32| {
        thread::sleep(
            (Duration::from_secs(tick.into()) / TICKS_PER_SECOND).saturating_sub(started.elapsed()),
        );
    };
    (0..seconds * TICKS_PER_SECOND).inspect(wait)
}

fn key(n: usize) -> Vec<u8> {
    format!("key:{n:012}").into()
}

/// Sets a key to 32 to 287 bytes, so that no server gains from where its size classes fall.
fn set(n: usize) -> Vec<u8> {
    encode(&[b"SET", &key(n)[..], &FILLER[..32 + n * 157 % 256]])
}

/// A look-aside cache: each miss is followed by a `SET`. The first half of the run only warms it up.
fn miss_percent(subject: &mut Subject) -> Result<f64> {
    const KEYS: u32 = 2_000_000;
    const SKEW: f64 = 0.99;
    const READS_PER_TICK: usize = 1000;
    const SECONDS: u32 = 40;

    let (mut rng, mut total, mut misses) = (SmallRng::seed_from_u64(1), 0.0, Vec::new());
    let sums = Vec::from_iter((1..=KEYS).map(|rank| {
        total += f64::from(rank).powf(-SKEW);
        total
    }));
    for _ in ticks(SECONDS) {
        let points = (0..READS_PER_TICK).map(|_| rng.random_range(0.0..total));
        let wanted = Vec::from_iter(points.map(|point| sums.partition_point(|&sum| sum < point)));
        let replies =
            subject.exchange(&Vec::from_iter(wanted.iter().map(|&n| encode(&[b"GET", &key(n)[..]]))))?;
        let fills = Vec::from_iter(
            wanted.iter().zip(replies).filter(|(_, reply)| reply.is_null()).map(|(&n, _)| set(n)),
        );
        subject.client.send_raw(&fills.concat())?;
        fills.iter().try_for_each(|_| subject.client.read().map(drop))?;
        misses.push(fills.len());
    }
    // An application would carry on too, and miss again.
    if let refused @ 1.. = subject.counter("total_error_replies")? {
        let (server, writes) = (subject.program.0.display(), misses.iter().sum::<usize>());
        eprintln!("{server} refused {refused} of {writes} writes");
    }
    let counted = &misses[misses.len() / 2..];
    Ok(100.0 * counted.iter().sum::<usize>() as f64 / (counted.len() * READS_PER_TICK) as f64)
}

/// Loads this many keys, and deletes four in five at random.
pub fn fragment(subject: &mut Subject, count: usize) -> Result<()> {
    let (mut rng, all) = (SmallRng::seed_from_u64(2), Vec::from_iter(0..count));
    for batch in all.chunks(500) {
        subject.exchange(&Vec::from_iter(batch.iter().map(|&n| set(n))))?;
    }
    for batch in all.chunks(500) {
        let doomed = batch.iter().filter(|_| rng.random_ratio(4, 5)).map(|&n| key(n));
        subject.exchange(&[encode(&Vec::from_iter([b"DEL".to_vec()].into_iter().chain(doomed)))])?;
    }
    Ok(())
}

/// Once RSS has stopped falling for longer than jemalloc keeps free pages.
fn packed_ratio(subject: &mut Subject) -> Result<f64> {
    const CALM: Duration = Duration::from_secs(15);

    fragment(subject, 5_000_000)?;
    subject.load(0..1, |_| "CONFIG SET activedefrag yes".into())?;
    let (mut lowest, mut fell_at) = (f64::INFINITY, Instant::now());
    while fell_at.elapsed() < CALM {
        thread::sleep(Duration::from_secs(1));
        let resident = resident_bytes(subject.pid())?;
        if resident < lowest * 0.995 {
            (lowest, fell_at) = (resident, Instant::now());
        }
    }
    Ok(resident_bytes(subject.pid())? / subject.counter("used_memory")? as f64)
}

/// Sends all servers the same writes, prints their RSS each minute, and returns its mean over the last.
pub fn churn(subjects: &mut [Subject]) -> Result<Vec<f64>> {
    const WRITES_PER_TICK: usize = 200;

    let minutes = env::var("CHURN_MINUTES").map_or(Ok(10), |text| text.parse::<u32>())?.max(1);
    let (mut rng, mut means) = (SmallRng::seed_from_u64(3), Vec::new());
    println!("\n| Mean RSS MiB in minute | {} |\n|--:|--:|--:|--:|", SERVERS.join(" | "));
    for minute in 1..=minutes {
        means = vec![0.0; subjects.len()];
        for tick in ticks(60) {
            // A change in the mix of sizes is what strands memory.
            let largest = [16 << 10, 2 << 10, 8 << 10][(tick / TICKS_PER_SECOND / 20) as usize];
            let writes = Vec::from_iter((0..WRITES_PER_TICK).map(|_| random_write(&mut rng, largest)));
            for (subject, mean) in subjects.iter_mut().zip(&mut means) {
                subject.exchange(&writes)?;
                if tick % (5 * TICKS_PER_SECOND) == 0 {
                    *mean += resident_bytes(subject.pid())? / MEBIBYTE / 12.0;
                }
            }
        }
        println!(
            "| {minute} | {} |",
            Vec::from_iter(means.iter().map(|mean| format!("{mean:.0}"))).join(" | ")
        );
    }
    Ok(means)
}

/// Sizes are spread evenly over the powers of two. Some keys are hashes, and some expire.
fn random_write(rng: &mut SmallRng, largest: u32) -> Vec<u8> {
    let key = key(rng.random_range(0..4_000_000));
    let value = &FILLER[..rng.random_range(4.0..f64::from(largest).log2()).exp2() as usize];
    match rng.random_range(0..10) {
        0 => encode(&[b"HSET", &[b"hash", &key[..15]].concat()[..], &key[15..], value]),
        1 => encode(&[b"DEL", &key[..]]),
        2 | 3 => encode(&[b"SET", &key[..], value, b"EX", rng.random_range(1..60).to_string().as_bytes()]),
        _ => encode(&[b"SET", &key[..], value]),
    }
}
