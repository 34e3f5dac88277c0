//! Under random writes, with links cut and servers killed, a replica always comes to its primary's digest.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Node;
use super::load::{Load, is_one_of, mentions};
use super::pair::Pair;
use crate::differential::generator::Command;
use crate::differential::number;
use crate::support::Program;

const FIELD_DEADLINES: &str = "HEXPIRE HPEXPIRE HEXPIREAT HPEXPIREAT HSETEX HGETEX";

#[derive(Clone, Copy, Debug)]
enum Fault {
    PrimaryCutsLink,
    ReplicaCutsLink,
    ReplicaIsKilled,
    ReplicaRestarts,
    PrimaryIsKilled,
    PrimaryRestarts,
}

impl Pair<'_> {
    fn suffer(&mut self, fault: Fault) {
        match fault {
            Fault::PrimaryCutsLink => _ = self.primary.say("CLIENT KILL TYPE replica"),
            Fault::ReplicaCutsLink => _ = self.replica.say("CLIENT KILL TYPE master"),
            Fault::ReplicaIsKilled => self.replica.kill(),
            Fault::ReplicaRestarts => self.replica.save_and_stop(),
            Fault::PrimaryIsKilled => {
                // It comes back with less than its replica has.
                self.primary.say("SAVE");
                self.write();
                self.primary.kill();
            }
            Fault::PrimaryRestarts => self.primary.save_and_stop(),
        }
        match fault {
            Fault::ReplicaIsKilled | Fault::ReplicaRestarts => self.replica.restart(Some(&self.primary)),
            Fault::PrimaryIsKilled | Fault::PrimaryRestarts => {
                self.primary.restart(None);
                self.replica.follow(&self.primary);
            }
            Fault::PrimaryCutsLink | Fault::ReplicaCutsLink => {}
        }
    }
}

fn converge(
    primary: Program,
    replica: Program,
    tidying: &[&str],
    is_wanted: &mut dyn FnMut(&Command) -> bool,
) {
    use Fault::*;
    let faults = [
        PrimaryCutsLink,
        ReplicaIsKilled,
        PrimaryRestarts,
        ReplicaCutsLink,
        PrimaryIsKilled,
        ReplicaRestarts,
    ];
    let seed = number("REPLICATION_SEED").unwrap_or(0);
    let rounds = number("REPLICATION_ROUNDS").map_or(faults.len(), |rounds| rounds as usize);
    let (primary, mut replica) = (Node::start(primary, ""), Node::start(replica, ""));
    replica.follow(&primary);
    let (mut pair, mut rng) =
        (Pair { primary, replica, load: Load::new(seed), is_wanted, tidying }, SmallRng::seed_from_u64(seed));
    pair.write();
    pair.assert_equal("at first");
    for round in 0..rounds {
        let fault = faults[if round < faults.len() { round } else { rng.random_range(0..faults.len()) }];
        pair.primary
            .say(&format!("CONFIG SET repl-diskless-sync {}", ["yes", "no"][rng.random_range(0..2usize)]));
        pair.write();
        pair.suffer(fault);
        pair.write();
        pair.assert_equal(&format!("REPLICATION_SEED={seed}, round {round}, {fault:?}"));
    }
}

/// The peers replicate these inexactly. docs/compatibility.md lists them.
fn peers_replicate(command: &Command) -> bool {
    !is_one_of(command, "BITFIELD ZREMRANGEBYLEX") && !mentions(command, "DELREF ACKED IDMP IDMPAUTO BYLEX")
}

#[test]
fn kermes_follows_kermes() {
    converge(Program::kermes(), Program::kermes(), &[], &mut |_| true);
}

#[test]
#[ignore = "needs REDIS_SERVER"]
fn kermes_follows_redis() {
    converge(Program::redis(), Program::kermes(), &[], &mut peers_replicate);
}

#[test]
#[ignore = "needs REDIS_SERVER"]
fn redis_follows_kermes() {
    converge(Program::kermes(), Program::redis(), &[], &mut |_| true);
}

#[test]
#[ignore = "needs VALKEY_SERVER"]
fn kermes_follows_valkey() {
    converge(Program::named_by("VALKEY_SERVER"), Program::kermes(), &["fields"], &mut peers_replicate);
}

#[test]
#[ignore = "needs VALKEY_SERVER"]
fn valkey_follows_kermes() {
    let valkey = Program::named_by("VALKEY_SERVER");
    let mut judge = Node::start(valkey.clone(), "");
    let mut valkey_has = |command: &Command| {
        judge.say("MULTI");
        judge.client.call(command);
        let reply = judge.say("EXEC");
        !is_one_of(command, FIELD_DEADLINES) && reply.items().first().is_some_and(|reply| !reply.is_error())
    };
    converge(Program::kermes(), valkey, &[], &mut valkey_has);
}

#[test]
#[ignore = "needs VALKEY_SERVER"]
fn the_deadlines_of_fields_come_from_valkey_by_snapshot_and_by_stream() {
    let mut valkey = Node::start(Program::named_by("VALKEY_SERVER"), "");
    valkey.say("HSETEX h PXAT 4000000000000 FIELDS 1 early 1");
    let mut replica = valkey.replica("");
    valkey.say("HSETEX h PXAT 4000000000001 FIELDS 1 late 1");
    replica.catch_up_with(&mut valkey);
    assert_eq!(
        replica.say("HPEXPIRETIME h FIELDS 2 early late"),
        "*2\r\n:4000000000000\r\n:4000000000001\r\n"
    );
}
