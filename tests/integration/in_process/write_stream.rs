use kermes::keyspace::Hold;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Bench;
use crate::differential::generator::{self, Command, Step};
use crate::differential::{inspection, number};
use crate::order::Unordered;
use crate::quoting;
use crate::support::Reply;

const YEAR_MILLIS: i64 = 365 * 24 * 3600 * 1000;
/// What Redis does not replicate either: when a consumer was last seen, and how nodes are laid out.
const LOCAL_FIELDS: [&str; 4] = ["seen-time", "active-time", "radix-tree-keys", "radix-tree-nodes"];

pub fn lines(commands: &[Command]) -> Vec<String> {
    commands.iter().map(|command| quoting::join(command)).collect()
}

#[test]
fn only_writes_go_in_and_times_become_absolute() {
    let mut bench = Bench::new(1);
    bench.record_writes();
    for command in
        ["SET a 1 EX 1", "GET a", "SET a 2 NX", "DEL none", "INCR a", "SELECT 2", "INCRBYFLOAT b 0.5"]
    {
        bench.say(command);
    }
    let expected = ["SELECT 0", "SET a 1 PXAT 1800000001000", "INCR a", "SELECT 2", "SET b 0.5 KEEPTTL"];
    assert_eq!(lines(&bench.writes()), expected);
}

#[test]
fn an_expiry_goes_in_as_a_deletion_before_the_write_that_found_it() {
    let mut bench = Bench::new(1);
    bench.say("MSETEX 2 found 1 swept 1 PX 5");
    bench.record_writes();
    bench.clock.millis += 6;
    bench.say("INCR found");
    bench.pass(0);
    assert_eq!(lines(&bench.writes()), ["MULTI", "SELECT 0", "DEL found", "INCR found", "EXEC", "DEL swept"]);
}

#[test]
fn a_range_of_names_goes_in_as_ranks_where_the_scores_differ() {
    let mut bench = Bench::new(1);
    bench.say("ZADD z 1 a 2 b 2 c 2 d");
    bench.record_writes();
    for command in [
        "ZRANGESTORE copy z [c [b BYLEX REV LIMIT 1 1",
        "ZRANGESTORE copy z [x [y BYLEX",
        "ZREMRANGEBYLEX z [x [y",
        "ZREMRANGEBYLEX z - [b",
        "ZREMRANGEBYLEX z - [c",
    ] {
        bench.say(command);
    }
    let expected = [
        "ZRANGESTORE copy z 1 1",
        "ZRANGESTORE copy z 1 0",
        "ZREMRANGEBYRANK z 0 1",
        "ZREMRANGEBYLEX z - [c",
    ];
    assert_eq!(lines(&bench.writes())[1..], expected);
}

#[test]
fn replaying_on_a_later_clock_rebuilds_the_same_data() {
    let (families, seed) = (generator::families(), number("DIFFERENTIAL_SEED").unwrap_or(0));
    let share = number("DIFFERENTIAL_COMMANDS").unwrap_or(100_000) as usize / families.len();
    for family in families {
        let (mut episodes, mut rng) = (generator::episodes(&family, seed), SmallRng::seed_from_u64(seed));
        let mut played = 0;
        while played < share {
            let episode = episodes.next().unwrap();
            played += episode.iter().map(|step| step.commands.len()).sum::<usize>();
            if let Some((command, difference)) = first_difference(&episode, rng.random()) {
                panic!("{family}: {}: {difference}", quoting::join(&command));
            }
        }
    }
}

/// Plays an episode while time passes in jumps, so that keys expire in the middle of it.
fn first_difference(episode: &[Step], seed: u64) -> Option<(Command, String)> {
    let (mut primary, mut replica, mut rng) =
        (Bench::new(seed), Bench::new(!seed), SmallRng::seed_from_u64(seed));
    primary.record_writes();
    for step in episode {
        match rng.random_range(0..200) {
            0 => primary.pass(rng.random_range(0..10_000_000)),
            1 => primary.clock.millis += rng.random_range(0..10_000_000),
            _ => primary.clock.millis += rng.random_range(0..2),
        }
        for command in &step.commands {
            primary.call(command);
            // As in Redis, a score of -0 keeps its sign in one encoding only.
            if command[0] == b"CONFIG" {
                replica.call(command);
            }
        }
    }
    replica.clock.millis = primary.clock.millis + YEAR_MILLIS;
    replica.engine.db.hold_expiry(Hold::REPLAY, true);
    for command in primary.writes().into_iter().filter(|command| !matches!(&*command[0], b"MULTI" | b"EXEC"))
    {
        let reply = replica.call(&command);
        if reply.is_error() {
            return Some((command, format!("its replay fails with {reply}")));
        }
    }

    primary.engine.db.hold_expiry(Hold::REPLAY, true);
    primary.say("HELLO 2");
    primary.clock.millis = replica.clock.millis;
    let queries = inspection(|command| primary.call(command));
    queries.into_iter().filter(|query| !matches!(&*query[0], b"OBJECT" | b"ARINFO")).find_map(|query| {
        let [original, copy] =
            [&mut primary, &mut replica].map(|bench| contents(&query, &bench.call(&query)));
        (original != copy).then(|| (query, format!("\n{original}\nbecomes\n{copy}")))
    })
}

fn contents(query: &Command, reply: &Reply) -> Reply {
    match &*query[0] {
        b"KEYS" | b"SMEMBERS" => Unordered::Items.sort(reply),
        b"HGETALL" => Unordered::Pairs.sort(reply),
        b"XINFO" => without_local_fields(reply),
        _ => reply.clone(),
    }
}

fn without_local_fields(reply: &Reply) -> Reply {
    let items = reply.items();
    if items.is_empty() {
        return reply.clone();
    }
    let is_local = |index: usize| {
        index > 0 && LOCAL_FIELDS.iter().any(|field| items[index - 1].bytes() == field.as_bytes())
    };
    let kept = (0..items.len())
        .filter(|&index| !is_local(index))
        .flat_map(|index| without_local_fields(&items[index]).raw);
    Reply { raw: reply.split().0.iter().copied().chain(kept).collect() }
}
