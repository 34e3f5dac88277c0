//! `kill -9` at any moment loses no acknowledged write, and leaves no half of a transaction.

use std::thread;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use super::{Disk, say};
use crate::differential::number;
use crate::support::Client;

const WRITERS: usize = 3;

/// Adds one to two counters at a time until the server dies, and returns the last total it was told.
fn write_until_killed(mut client: Client, writer: usize, mut acknowledged: i64) -> i64 {
    let padding = "x".repeat(500);
    let request =
        format!("MULTI\r\nINCR left:{writer}\r\nSET pad {padding}\r\nHINCRBY right {writer} 1\r\nEXEC\r\n")
            .repeat(5);
    while client.send_raw(request.as_bytes()).is_ok() {
        for _ in 0..25 {
            let Ok(reply) = client.read() else { return acknowledged };
            assert!(!reply.is_error(), "{reply}");
            acknowledged = reply.items().first().map_or(acknowledged, |total| total.integer());
        }
    }
    acknowledged
}

#[test]
fn killing_the_server_under_load_loses_nothing() {
    let (disk, mut rng) = (Disk::new(), SmallRng::seed_from_u64(1));
    disk.run(super::LOGGED, "DEBUG POPULATE 20000");
    let (mut acknowledged, mut kills_during_jobs) = ([0; WRITERS], 0);
    let rounds = number("CRASH_ROUNDS").unwrap_or(12) as usize;
    for round in 0..=rounds {
        let (policy, threads) = (["always", "everysec"][round % 2], ["1", "3"][round / 2 % 2]);
        let settings = [
            "--appendonly",
            "yes",
            "--appendfsync",
            policy,
            "--io-threads",
            threads,
            "--auto-aof-rewrite-min-size",
            "1mb",
        ];
        let (mut server, mut client) = disk.start(&settings);
        for (writer, least) in acknowledged.iter_mut().enumerate() {
            let [left, right] = [format!("INCRBY left:{writer} 0"), format!("HINCRBY right {writer} 0")]
                .map(|it| say(&mut client, &it).integer());
            assert!(
                left == right && left >= *least,
                "round {round}: {left} and {right}, after {least} was acknowledged"
            );
            *least = left;
        }
        assert!(say(&mut client, "DBSIZE").integer() > 20_000);
        acknowledged = thread::scope(|scope| {
            let writers: [_; WRITERS] = std::array::from_fn(|writer| {
                let (client, total) = (server.connect(), acknowledged[writer]);
                scope.spawn(move || write_until_killed(client, writer, total))
            });
            thread::sleep(Duration::from_millis(rng.random_range(0..40)));
            say(&mut client, ["BGREWRITEAOF", "BGSAVE", "BGREWRITEAOF"][round % 3]);
            thread::sleep(Duration::from_micros(1 << rng.random_range(8..17)));
            kills_during_jobs += usize::from(client.info("current_save_keys_total").unwrap() != "0");
            server.signal(Signal::KILL);
            writers.map(|writer| writer.join().unwrap())
        });
        server.wait();
    }
    println!(
        "{rounds} kills, {kills_during_jobs} of them during a snapshot or a rewrite; {acknowledged:?} transactions"
    );
    assert!(acknowledged.iter().all(|&total| total > 0));
    if disk.path("dump.rdb").exists() {
        assert_eq!(disk.value_after_start(&[], "key:7").unwrap(), "value:7");
    }
}
