//! Primaries and replicas as processes. `simulation` drives the same code with no sockets.

mod convergence;
mod faults;
mod load;
mod pair;
mod simulation;
#[cfg(target_os = "linux")]
mod soak;
mod tools;

use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::differential::generator::Command;
use crate::support::{Client, Program, Reply, Server, encode};

/// A server, and a connection to it. Its files outlast it.
struct Node {
    server: Server,
    client: Client,
    program: Program,
    arguments: Vec<String>,
    files: TempDir,
}

impl Node {
    fn kermes(arguments: &str) -> Self {
        Self::start(Program::kermes(), arguments)
    }

    fn start(program: Program, arguments: &str) -> Self {
        let files = tempfile::tempdir().unwrap();
        let usual = "--enable-debug-command yes --repl-diskless-sync-delay 0 --dir";
        let arguments = usual.split(' ').chain(files.path().to_str()).chain(arguments.split_whitespace());
        let arguments: Vec<_> = arguments.map(String::from).collect();
        let server = Self::launch(&program, &arguments);
        Self { client: server.connect(), server, program, arguments, files }
    }

    fn launch(program: &Program, arguments: &[String]) -> Server {
        Server::start(program, &arguments.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// A replica of this node, once its link is up.
    fn replica(&self, arguments: &str) -> Self {
        let mut replica = Self::kermes(arguments);
        replica.follow(self);
        replica.client.wait_for_info("master_link_status", "up");
        replica
    }

    fn port(&self) -> String {
        self.server.address().port().to_string()
    }

    #[track_caller]
    fn say(&mut self, line: &str) -> Reply {
        self.client.call(&line.split(' ').collect::<Vec<_>>())
    }

    /// Sends requests many at a time, and drops the replies.
    fn pipe(&mut self, requests: &[Command]) {
        for requests in requests.chunks(32) {
            self.client
                .send_raw(&requests.iter().flat_map(|request| encode(request)).collect::<Vec<_>>())
                .unwrap();
            requests.iter().for_each(|_| _ = self.client.read().unwrap());
        }
    }

    #[track_caller]
    fn number(&mut self, field: &str) -> u64 {
        self.client.info(field).unwrap().parse().unwrap()
    }

    fn follow(&mut self, primary: &Self) {
        assert!(self.say(&format!("REPLICAOF 127.0.0.1 {}", primary.port())).text().starts_with("OK"));
    }

    fn kill(&mut self) {
        self.server.signal(Signal::KILL);
        self.server.wait();
    }

    fn save_and_stop(&mut self) {
        self.client.send_raw(&encode(&["SHUTDOWN", "SAVE", "NOW"])).unwrap();
        assert!(self.server.wait().success());
    }

    /// Starts again from the same files, on another port.
    fn restart(&mut self, primary: Option<&Self>) {
        let role = primary
            .into_iter()
            .flat_map(|primary| ["--replicaof".into(), "127.0.0.1".into(), primary.port()]);
        self.server =
            Self::launch(&self.program, &self.arguments.iter().cloned().chain(role).collect::<Vec<_>>());
        self.client = self.server.connect();
    }

    #[track_caller]
    fn catch_up_with(&mut self, primary: &mut Self) {
        let place =
            |node: &mut Self| ["master_replid", "master_repl_offset"].map(|field| node.client.info(field));
        eventually("the replica catches up", || {
            self.client.info("master_link_status").as_deref() == Some("up") && place(self) == place(primary)
        });
    }

    #[track_caller]
    fn assert_copy_of(&mut self, primary: &mut Self) {
        self.catch_up_with(primary);
        assert_eq!(self.say("DEBUG DIGEST"), primary.say("DEBUG DIGEST"));
    }
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(30), "it never comes true that {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_replica_that_heeds_maxmemory_keeps_to_it_with_no_readers() {
    let mut primary = Node::kermes("");
    let mut replica =
        primary.replica("--maxmemory 8mb --maxmemory-policy allkeys-lru --replica-ignore-maxmemory no");
    for key in 0..100 {
        primary.say(&format!("SETRANGE {key} 400000 x"));
        assert_eq!(primary.say("WAIT 1 0").integer(), 1);
    }
    let peak = replica.number("used_memory_peak");
    assert!(peak < 10 << 20, "{peak}");
}

#[test]
fn every_kind_of_full_sync_gives_a_copy() {
    for (sending, loading) in [("yes", "disabled"), ("yes", "swapdb"), ("no", "disabled")] {
        let mut primary =
            Node::kermes(&format!("--repl-diskless-sync {sending} --io-threads 2 --rdbcompression no"));
        primary.say("DEBUG POPULATE 300 key 10000");
        primary.client.call(&["FUNCTION", "LOAD", "#!lua name=l\nredis.register_function{function_name='f',callback=function() return 7 end,flags={'no-writes'}}"]);
        let mut replica = Node::kermes(&format!("--repl-diskless-load {loading} --appendonly yes"));
        replica.say("SET old 1");
        replica.follow(&primary);
        replica.assert_copy_of(&mut primary);
        assert_eq!(replica.say("FCALL f 0"), ":7\r\n");

        primary.say("SET late 1");
        assert_eq!(primary.say("WAITAOF 0 1 0").items()[1], ":1\r\n");
        replica.kill();
        replica.restart(None);
        assert_eq!(replica.say("DEBUG DIGEST"), primary.say("DEBUG DIGEST"));
    }
}

#[test]
fn a_chain_resumes_after_a_cut_a_restart_and_a_promotion() {
    let mut top = Node::kermes("");
    let mut middle = top.replica("");
    let mut bottom = middle.replica("");
    top.say("SELECT 3");
    top.say("INCR n");
    middle.say("CLIENT KILL TYPE master");
    top.say("INCR n");
    bottom.assert_copy_of(&mut top);

    middle.save_and_stop();
    top.say("INCR n");
    middle.restart(Some(&top));
    bottom.follow(&middle);
    bottom.assert_copy_of(&mut top);
    assert_eq!([top.number("sync_full"), top.number("sync_partial_ok")], [1, 2]);

    middle.say("REPLICAOF NO ONE");
    top.follow(&middle);
    middle.say("INCR n");
    top.assert_copy_of(&mut middle);
    bottom.assert_copy_of(&mut middle);
    assert_eq!(middle.number("sync_full"), 0);
}

#[test]
fn replicas_resume_from_a_restarted_primary_and_hear_what_expired_meanwhile() {
    let mut primary = Node::kermes("");
    let mut replica = primary.replica("");
    for line in ["DEBUG SET-ACTIVE-EXPIRE 0", "SET brief 1 PX 1", "SET lasting 1", "WAIT 1 0"] {
        primary.say(line);
    }
    eventually("the key is hidden", || replica.say("GET brief").is_null());
    assert_eq!(replica.say("DBSIZE"), ":2\r\n");
    primary.save_and_stop();
    primary.restart(None);
    replica.follow(&primary);
    eventually("the key is deleted", || replica.say("DBSIZE") == ":1\r\n");
    assert_eq!(primary.number("sync_full"), 0);
}

#[test]
fn roles_decide_what_is_refused() {
    let mut primary = Node::kermes("--min-replicas-to-write 1");
    let script = ["EVAL", "return redis.call('SET','k',1)", "0"];
    assert!(primary.say("SET k 1").text().starts_with("NOREPLICAS"));
    assert!(primary.client.call(&script).text().starts_with("NOREPLICAS"));
    let mut replica = primary.replica("--replica-serve-stale-data no");
    eventually("writes are taken", || !primary.say("SET k 1").is_error());
    assert!(replica.say("SET k 2").text().starts_with("READONLY"));
    assert!(replica.client.call(&script).text().starts_with("READONLY"));
    assert!(replica.say("HELLO 2").items().iter().any(|item| item.text() == "replica"));
    assert!(replica.say("CLIENT LIST TYPE master").text().contains(" flags=M "));
    assert!(primary.say("CLIENT LIST TYPE replica").text().contains(" flags=S "));
    primary.kill();
    eventually("reads are refused", || replica.say("GET k").text().starts_with("MASTERDOWN"));
}

#[test]
fn a_writable_replica_expires_its_own_keys_and_no_others() {
    let mut primary = Node::kermes("");
    let mut replica = primary.replica("--replica-read-only no");
    for line in ["DEBUG SET-ACTIVE-EXPIRE 0", "SET theirs 1 PX 1", "WAIT 1 0"] {
        primary.say(line);
    }
    replica.say("SET own 1 PX 20");
    eventually("its own key goes", || replica.say("DBSIZE") == ":1\r\n");
    assert!(!replica.say("DEBUG OBJECT theirs").is_error());
}

#[test]
fn scripts_and_messages_reach_only_the_readers_that_they_are_for() {
    let mut primary = Node::kermes("--appendonly yes");
    let mut replica = primary.replica("");
    let mut listener = replica.server.connect();
    listener.call(&["SUBSCRIBE", "news"]);
    let script = "for _, to in ipairs{'NONE', 'AOF', 'REPLICA', 'ALL'} do \
        redis.set_repl(redis['REPL_' .. to]) redis.call('SET', to, 1) end \
        redis.call('PUBLISH', 'news', 'done') redis.set_repl(redis.REPL_NONE)";
    primary.client.call(&["EVAL", script, "0"]);
    primary.say("SET next 1");
    assert_eq!(primary.say("WAIT 1 0"), ":1\r\n");
    assert_eq!(listener.read().unwrap().items()[2].text(), "done");
    primary.kill();
    primary.restart(None);
    let present = |node: &mut Node| {
        node.say("MGET NONE AOF REPLICA ALL next")
            .items()
            .iter()
            .map(|value| !value.is_null())
            .collect::<Vec<_>>()
    };
    assert_eq!(present(&mut primary), [false, true, false, true, true]);
    assert_eq!(present(&mut replica), [false, false, true, true, true]);
}

#[test]
fn wait_counts_only_the_replicas_that_have_the_write() {
    let mut primary = Node::kermes("");
    let (quick, stopped) = (primary.replica(""), primary.replica(""));
    stopped.server.signal(Signal::STOP);
    primary.say("SET k 1");
    assert_eq!(primary.say("WAIT 1 0"), ":1\r\n");
    assert_eq!(primary.say("WAIT 2 50"), ":1\r\n");
    assert_eq!(primary.say("WAITAOF 0 1 50"), "*2\r\n:0\r\n:0\r\n");
    stopped.server.signal(Signal::CONT);
    assert_eq!(primary.say("WAIT 2 0"), ":2\r\n");
    assert_eq!(quick.server.connect().call(&["GET", "k"]).text(), "1");
}

fn primary_ahead_of_a_stopped_replica() -> (Node, Node) {
    let mut primary = Node::kermes("");
    let replica = primary.replica("");
    assert_eq!(primary.say("WAIT 1 0"), ":1\r\n");
    replica.server.signal(Signal::STOP);
    primary.say("SET k 1");
    (primary, replica)
}

#[test]
fn failover_holds_writes_until_the_replica_has_them_all() {
    let (mut old, mut new) = primary_ahead_of_a_stopped_replica();
    assert_eq!(old.say("FAILOVER"), "+OK\r\n");
    let mut writer = old.server.connect();
    writer.send_raw(&encode(&["SET", "k", "2"])).unwrap();
    old.client.wait_for_info("blocked_clients", "1");
    new.server.signal(Signal::CONT);
    assert!(writer.read().unwrap().text().starts_with("READONLY"));
    assert_eq!(new.say("INCR k"), ":2\r\n");
    old.assert_copy_of(&mut new);
    assert_eq!(new.number("sync_full"), 0);
}

#[test]
fn a_failover_to_a_silent_replica_is_given_up_unless_it_is_forced() {
    let (mut old, mut new) = primary_ahead_of_a_stopped_replica();
    assert_eq!(old.say("FAILOVER TIMEOUT 20"), "+OK\r\n");
    assert_eq!(old.say("INCR k"), ":2\r\n");

    let forced = format!("FAILOVER TO 127.0.0.1 {} FORCE TIMEOUT 20", new.port());
    assert_eq!(old.say(&forced), "+OK\r\n");
    old.client.wait_for_info("master_failover_state", "failover-in-progress");
    new.server.signal(Signal::CONT);
    new.client.wait_for_info("role", "master");
    old.assert_copy_of(&mut new);
}

#[test]
fn only_the_primary_evicts() {
    let mut primary = Node::kermes("");
    let mut replica = primary.replica("--maxmemory 1 --maxmemory-policy allkeys-random");
    primary.say("DEBUG POPULATE 1000 key 1000");
    replica.assert_copy_of(&mut primary);
    primary.say("CONFIG SET maxmemory-policy allkeys-random maxmemory 1");
    eventually("the keys go", || replica.say("DBSIZE") == ":0\r\n");
    assert_eq!(replica.number("evicted_keys"), 0);
}

#[test]
fn what_is_only_for_replicas_adds_nothing_to_the_log() {
    let mut primary = Node::kermes("--appendonly yes");
    let _replica = primary.replica("");
    primary.say("SET k 1");
    let size = primary.number("aof_current_size");
    primary.say("PUBLISH news 1");
    primary.say("WAIT 1 0");
    assert_eq!(primary.number("aof_current_size"), size);
}

#[test]
fn attempts_to_connect_count_from_the_last_loss_and_from_replicaof() {
    let primary = Node::kermes("");
    let mut replica = primary.replica("");
    replica.say("CLIENT KILL TYPE master");
    eventually("the link is back", || replica.say("ROLE").items()[3].text() == "connected");
    let fields = ["master_current_sync_attempts", "master_total_sync_attempts"];
    assert_eq!(fields.map(|field| replica.number(field)), [1, 2]);
}

#[test]
fn a_shutdown_waits_for_replicas() {
    let mut primary = Node::kermes("--shutdown-timeout 60");
    let mut replica = primary.replica("");
    replica.server.signal(Signal::STOP);
    primary.say("DEBUG POPULATE 200 key 100000");
    primary.server.signal(Signal::TERM);
    assert!(primary.server.wait_for_log("Waiting for replicas"));
    replica.server.signal(Signal::CONT);
    assert!(primary.server.wait().success());
    assert_eq!(replica.say("DBSIZE"), ":200\r\n");
}

#[test]
fn a_write_that_is_also_an_admin_command_replays() {
    let mut primary = Node::kermes("--appendonly yes");
    let mut replica = primary.replica("");
    primary.say("PFADD k a");
    primary.say("PFDEBUG TODENSE k");
    assert_eq!(primary.say("DEBUG LOADAOF"), "+OK\r\n");
    replica.assert_copy_of(&mut primary);
}

#[test]
fn a_reload_within_a_transaction_keeps_its_writes_in_the_stream() {
    let mut primary = Node::kermes("");
    let mut replica = primary.replica("");
    for line in ["MULTI", "SET before 1", "DEBUG RELOAD", "SET after 1", "EXEC"] {
        primary.say(line);
    }
    replica.assert_copy_of(&mut primary);
}

#[test]
fn a_huge_write_does_not_stay_in_the_backlog() {
    let mut primary = Node::kermes("");
    let mut replica = primary.replica("");
    primary.client.call(&["SET", "k", &"x".repeat(20 << 20)]);
    replica.catch_up_with(&mut primary);
    for node in [&mut primary, &mut replica] {
        assert!(node.number("mem_total_replication_buffers") < 2 << 20);
    }
}

#[test]
fn renamed_commands_do_not_hold_the_stream_back() {
    let mut primary = Node::kermes("--rename-command SET put");
    let mut replica = primary.replica("--rename-command SET place");
    primary.say("put k 1");
    replica.assert_copy_of(&mut primary);
}

#[test]
fn the_link_can_be_encrypted_and_needs_a_password() {
    let file = |name| format!("{}/tests/fixtures/tls/{name}", env!("CARGO_MANIFEST_DIR"));
    let tls = |authority, name: &str| {
        let [authority, certificate, key] =
            [String::from(authority), format!("{name}.crt"), format!("{name}.key")].map(file);
        format!(
            "--tls-ca-cert-file {authority} --tls-cert-file {certificate} --tls-key-file {key} --tls-replication yes"
        )
    };
    let mut primary = Node::kermes(&tls("ca.crt", "first"));
    let port = (0..20)
        .map(|_| tools::free_port())
        .find(|port| !primary.say(&format!("CONFIG SET tls-port {port}")).is_error())
        .unwrap();
    primary.say("DEBUG POPULATE 300 key 10000");
    let mut doubter = Node::kermes(&format!("{} --replicaof localhost {port}", tls("second.crt", "second")));
    assert!(doubter.server.wait_for_log("invalid peer certificate"));

    assert_eq!(primary.say("ACL SETUSER copier on >hunter2 +ping +replconf +psync"), "+OK\r\n");
    assert_eq!(primary.say("CONFIG SET requirepass other"), "+OK\r\n");
    let signs_in =
        format!("--replicaof localhost {port} --masteruser copier --masterauth hunter1 --loglevel debug");
    let mut replica = Node::kermes(&format!("{} {signs_in}", tls("ca.crt", "second")));
    assert!(replica.server.wait_for_log("Unable to AUTH"));
    // What its own users may do is nothing to the primary.
    replica.say("ACL SETUSER default -@write resetkeys");
    replica.say("CONFIG SET masterauth hunter2");
    replica.catch_up_with(&mut primary);
    for line in ["MULTI", "INCR a", "INCR b", "EXEC"] {
        primary.say(line);
    }
    replica.assert_copy_of(&mut primary);
    assert!(!replica.server.log().contains("hunter"));
}
