//! What is on the disk, and what a server makes of it when it starts.

mod crashes;
#[cfg(target_os = "linux")]
mod faults;
mod releases;

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::{Client, Program, Server, encode};

const LOGGED: &[&str] = &["--appendonly", "yes"];
const INCREMENT: &str = "appendonlydir/appendonly.aof.1.incr.aof";

/// A directory that outlasts the servers that use it.
struct Disk(TempDir);

impl Disk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn arguments<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        [&["--dir", self.0.path().to_str().unwrap(), "--enable-debug-command", "yes"], more].concat()
    }

    fn start(&self, arguments: &[&str]) -> (Server, Client) {
        let server = Server::start(&Program::kermes(), &self.arguments(arguments));
        let client = server.connect();
        (server, client)
    }

    /// The log of a server that must refuse to start.
    fn refusal(&self, arguments: &[&str]) -> String {
        let (status, log) =
            Server::try_start(&Program::kermes(), &self.arguments(arguments)).err().expect("it started");
        assert_eq!(status.code(), Some(1), "{log}");
        log
    }

    /// Runs the commands on a server that is then killed.
    fn run(&self, arguments: &[&str], commands: &str) {
        let (_server, mut client) = self.start(arguments);
        commands.split("; ").for_each(|command| assert!(!say(&mut client, command).is_error(), "{command}"));
    }

    fn value_after_start(&self, arguments: &[&str], key: &str) -> Option<String> {
        Some(self.start(arguments).1.call(&["GET", key]))
            .filter(|reply| !reply.is_null())
            .map(|reply| reply.text())
    }
}

fn say(client: &mut Client, line: &str) -> crate::support::Reply {
    client.call(&line.split(' ').collect::<Vec<_>>())
}

fn check(path: &Path) -> (bool, String) {
    let output = std::process::Command::new(Program::kermes().0).arg("--check").arg(path).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn stopping_saves_when_there_are_save_points() {
    let disk = Disk::new();
    for (arguments, value, kept) in [(&["--save", "3600 1"][..], "first", "first"), (&[], "second", "first")]
    {
        let (mut server, mut client) = disk.start(arguments);
        client.call(&["SET", "key", value]);
        server.signal(Signal::TERM);
        assert!(server.wait().success());
        assert_eq!(disk.value_after_start(&[], "key").unwrap(), kept);
    }
}

#[test]
fn a_save_point_starts_a_snapshot() {
    let disk = Disk::new();
    let (mut server, mut client) = disk.start(&["--save", "1 2"]);
    say(&mut client, "MSET key value other value");
    assert!(server.wait_for_log("Background saving terminated with success"));
    assert_eq!(client.info("rdb_changes_since_last_save").unwrap(), "0");
    assert_eq!(disk.value_after_start(&[], "key").unwrap(), "value");
}

#[test]
fn while_snapshots_fail_writes_and_stopping_are_refused() {
    let disk = Disk::new();
    let (_server, mut client) = disk.start(&["--save", "3600 1"]);
    fs::create_dir(disk.path("dump.rdb")).unwrap();
    say(&mut client, "SET key value");
    say(&mut client, "BGSAVE");
    client.wait_for_info("rdb_last_bgsave_status", "err");
    assert!(say(&mut client, "SET key other").text().starts_with("MISCONF"));
    assert!(say(&mut client, "SHUTDOWN").is_error());
    assert_eq!(say(&mut client, "GET key").text(), "value");
    fs::remove_dir(disk.path("dump.rdb")).unwrap();
    assert_eq!([say(&mut client, "SAVE").text(), say(&mut client, "SET key other").text()], ["OK", "OK"]);
    assert_eq!(fs::read_dir(disk.path("")).unwrap().count(), 1, "no draft is left");
}

#[test]
fn clients_are_told_to_wait_while_the_data_loads() {
    let disk = Disk::new();
    disk.run(&[], "DEBUG POPULATE 1000; SAVE");
    let saved = fs::read(disk.path("dump.rdb")).unwrap();
    let socket = disk.path("socket");
    let mut process = std::process::Command::new(Program::kermes().0)
        .args(disk.arguments(&[
            "--port",
            "0",
            "--key-load-delay",
            "10000",
            "--unixsocket",
            socket.to_str().unwrap(),
        ]))
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let mut client = (0..10_000_000).find_map(|_| Client::unix(&socket).ok()).unwrap();
    let (refusal, loading) = (say(&mut client, "GET key:1"), client.info("loading"));
    client.send_raw(b"SHUTDOWN\r\n").unwrap();
    assert!(process.wait().unwrap().success());
    assert_eq!(refusal, "-LOADING Redis is loading the dataset in memory\r\n");
    assert_eq!(loading.unwrap(), "1");
    assert_eq!(fs::read(disk.path("dump.rdb")).unwrap(), saved, "half the data must not replace the whole");
}

#[test]
fn a_log_is_built_from_a_snapshot_that_is_alone() {
    let disk = Disk::new();
    disk.run(&[], "SET key 1; SAVE");
    disk.run(LOGGED, "INCR key");
    fs::remove_file(disk.path("dump.rdb")).unwrap();
    assert_eq!(disk.value_after_start(LOGGED, "key").unwrap(), "2");
}

#[test]
fn a_second_server_cannot_use_the_same_log() {
    let disk = Disk::new();
    let _first = disk.start(LOGGED);
    assert!(disk.refusal(LOGGED).contains("another server is using"));
    let (_neighbour, mut client) = disk.start(&[LOGGED, &["--appendfilename", "other.aof"]].concat());
    assert_eq!(client.call(&["DBSIZE"]).integer(), 0);
}

#[test]
fn parts_without_a_manifest_stop_start_up_until_it_is_written_as_told() {
    let (disk, manifest) = (Disk::new(), "appendonlydir/appendonly.aof.manifest");
    disk.run(LOGGED, "SET key value");
    fs::remove_file(disk.path(manifest)).unwrap();
    assert!(
        disk.refusal(LOGGED).contains("appendonly.aof.1.base.rdb, appendonly.aof.1.incr.aof. To load them")
    );
    let text = "file appendonly.aof.1.base.rdb seq 1 type b\r\nfile appendonly.aof.1.incr.aof seq 1 type i";
    fs::write(disk.path(manifest), text).unwrap();
    assert_eq!(disk.value_after_start(LOGGED, "key").unwrap(), "value");
}

#[test]
fn a_manifest_without_its_last_line_stops_start_up_until_it_is_added_as_told() {
    let (disk, manifest) = (Disk::new(), "appendonlydir/appendonly.aof.manifest");
    disk.run(LOGGED, "SET key value");
    let base = "file appendonly.aof.1.base.rdb seq 1 type b\n";
    fs::write(disk.path(manifest), base).unwrap();
    let line = "file appendonly.aof.1.incr.aof seq 1 type i";
    assert!(disk.refusal(LOGGED).contains(line));
    fs::write(disk.path(manifest), [base, line].concat()).unwrap();
    assert_eq!(disk.value_after_start(LOGGED, "key").unwrap(), "value");
}

#[test]
fn a_draft_of_the_manifest_excuses_only_the_files_of_its_own_rewrite() {
    let disk = Disk::new();
    let file = |name: &str| disk.path(&format!("appendonlydir/appendonly.aof.{name}"));
    let draft = disk.path("appendonlydir/temp-appendonly.aof.manifest");
    let lines = "file appendonly.aof.2.base.rdb seq 2 type b\nfile appendonly.aof.2.incr.aof seq 2 type i\n";
    disk.run(LOGGED, "SET key value");

    // A crash just before the new manifest took effect.
    fs::copy(file("1.base.rdb"), file("2.base.rdb")).unwrap();
    fs::write(file("2.incr.aof"), encode(&["SET", "key", "other"])).unwrap();
    fs::write(&draft, lines).unwrap();
    for _ in 0..2 {
        assert_eq!(disk.value_after_start(LOGGED, "key").unwrap(), "value");
    }

    fs::write(file("manifest"), "file appendonly.aof.1.base.rdb seq 1 type b").unwrap();
    fs::write(&draft, "").unwrap();
    assert!(disk.refusal(LOGGED).contains("does not name appendonly.aof.1.incr.aof"));
    fs::remove_file(file("manifest")).unwrap();
    fs::write(&draft, lines).unwrap();
    assert!(disk.refusal(LOGGED).contains("is missing"));
}

#[test]
fn the_scripts_of_an_old_log_replay_whatever_clients_are_refused() {
    for refusing in [&["--replicaof", "127.0.0.1", "0"][..], &["--min-replicas-to-write", "1"]] {
        let disk = Disk::new();
        let script = encode(&["EVAL", "redis.call('INCR', 'key')", "0"]);
        fs::write(disk.path("appendonly.aof"), script.repeat(100)).unwrap();
        let arguments = [LOGGED, refusing, &["--key-load-delay", "100"]].concat();
        assert_eq!(disk.value_after_start(&arguments, "key").unwrap(), "100");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_says_how_much_memory_has_been_copied_while_it_works() {
    let disk = Disk::new();
    let (_server, mut client) = disk.start(&["--rdb-key-save-delay", "500"]);
    say(&mut client, "DEBUG POPULATE 100000");
    say(&mut client, "BGSAVE");
    while client.info("current_cow_size").unwrap() == "0" {
        assert_eq!(client.info("rdb_bgsave_in_progress").unwrap(), "1");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

#[test]
fn an_emptied_rdb_file_is_not_taken_for_an_empty_log() {
    let disk = Disk::new();
    disk.run(LOGGED, "SET key value");
    for file in ["appendonlydir/appendonly.aof.1.base.rdb", "dump.rdb"] {
        fs::write(disk.path(file), "").unwrap();
        assert!(!check(&disk.path(file)).0, "{file}");
    }
    assert!(disk.refusal(LOGGED).contains("1.base.rdb, offset 0"));
}

#[test]
fn a_log_that_needs_more_databases_stops_start_up() {
    for command in ["MOVE key 9", "COPY key key DB 9", "SWAPDB 0 9"] {
        let disk = Disk::new();
        disk.run(LOGGED, &format!("SET key value; {command}"));
        let log = disk.refusal(&["--appendonly", "yes", "--databases", "4"]);
        assert!(log.contains("DB index is out of range"), "{log}");
    }
}

#[test]
fn a_flipped_byte_stops_start_up_and_the_file_stays_as_it_is() {
    let disk = Disk::new();
    disk.run(LOGGED, "SET first value; SET balance 100; SET last value");
    let damaged = fs::read_to_string(disk.path(INCREMENT)).unwrap().replace("\n100\r", "\n900\r");
    fs::write(disk.path(INCREMENT), &damaged).unwrap();
    let offset = damaged.find("*3\r\n$3\r\nSET\r\n$7\r\nbalance").unwrap();
    let log = disk.refusal(LOGGED);
    assert!(log.contains("Wrong checksum") && log.contains(&format!("1.incr.aof, offset {offset}")), "{log}");
    assert_eq!(fs::read_to_string(disk.path(INCREMENT)).unwrap(), damaged);
    assert!(matches!(check(&disk.path(INCREMENT)), (false, text) if text.contains("Wrong checksum")));
}

#[test]
fn a_torn_transaction_is_cut_off_and_the_log_goes_on() {
    let disk = Disk::new();
    disk.run(LOGGED, "SET key 1");
    let foreign = [&["INCR", "key"][..], &["MULTI"], &["INCR", "key"]].map(encode).concat();
    fs::write(disk.path(INCREMENT), [fs::read(disk.path(INCREMENT)).unwrap(), foreign].concat()).unwrap();
    assert!(
        disk.refusal(&["--appendonly", "yes", "--aof-load-truncated", "no"])
            .contains("Unexpected end of file")
    );
    disk.run(LOGGED, "INCRBY key 10");
    assert_eq!(disk.value_after_start(LOGGED, "key").unwrap(), "12");
}

#[test]
fn a_log_of_one_file_becomes_the_base() {
    let disk = Disk::new();
    disk.run(&[], "SET key 1; SAVE");
    let old = [fs::read(disk.path("dump.rdb")).unwrap(), encode(&["INCR", "key"])].concat();
    fs::write(disk.path("appendonly.aof"), old).unwrap();
    disk.run(LOGGED, "INCR key");
    assert!(!disk.path("appendonly.aof").exists());
    assert_eq!(disk.value_after_start(LOGGED, "key").unwrap(), "3");
}

#[test]
fn the_log_can_be_switched_on_and_off_and_rewritten_in_either_format() {
    for preamble in ["yes", "no"] {
        let disk = Disk::new();
        let (server, mut client) = disk.start(&["--aof-use-rdb-preamble", preamble]);
        for command in [
            "CONFIG SET appendonly yes",
            "BGREWRITEAOF",
            "CONFIG SET appendonly no",
            "CONFIG SET appendonly yes",
        ] {
            client
                .send_raw(
                    format!("INCR key\r\nSELECT 1\r\n{command}\r\nRPUSH list x\r\nSELECT 0\r\n").as_bytes(),
                )
                .unwrap();
            (0..5).for_each(|_| assert!(!client.read().unwrap().is_error()));
            client.wait_for_info("aof_rewrite_scheduled", "0");
            client.wait_for_info("aof_rewrite_in_progress", "0");
        }
        say(&mut client, "INCR key");
        assert_eq!(say(&mut client, "WAITAOF 1 0 0"), "*2\r\n:1\r\n:0\r\n");
        drop(server);
        assert_eq!(
            fs::read_dir(disk.path("appendonlydir")).unwrap().count(),
            4,
            "a base, an increment, the manifest and the lock"
        );
        let (_server, mut client) = disk.start(LOGGED);
        assert_eq!(
            ["GET key", "SELECT 1", "LLEN list"].map(|command| say(&mut client, command).text()),
            ["5", "OK", "4"]
        );
    }
}

#[test]
fn check_counts_keys_by_type_and_names_the_biggest() {
    let disk = Disk::new();
    disk.run(LOGGED, "MSET a 1 b 2; SETRANGE big\n 9999 x; SADD set 1; SAVE");
    for file in ["dump.rdb", "appendonlydir/appendonly.aof.manifest", INCREMENT] {
        let (is_valid, text) = check(&disk.path(file));
        let lines: Vec<Vec<_>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
        assert!(is_valid && lines[3][..2] == ["string", "3"] && lines[4][..2] == ["set", "1"], "{text}");
        assert_eq!([lines[7][1], lines[7][4]], ["10000", "\"big\\n\""]);
    }
}

#[test]
fn a_script_that_a_shutdown_cuts_short_leaves_nothing_in_the_log() {
    let disk = Disk::new();
    let (mut server, mut client) = disk.start(&[LOGGED, &["--busy-reply-threshold", "1"]].concat());
    let library = "#!lua name=a\nredis.register_function('f', function() return redis.call('INCR', 'n') end)";
    client.call(&["FUNCTION", "LOAD", library]);
    assert_eq!(say(&mut client, "FCALL f 0").integer(), 1);
    let endless = encode(&["EVAL", "redis.call('INCR', 'n') while true do end", "0"]);
    client.send_raw(&[endless, encode(&["INCR", "n"])].concat()).unwrap();
    assert!(server.wait_for_log("Slow script"));
    server.connect().send_raw(&encode(&["SHUTDOWN", "NOSAVE"])).unwrap();
    assert!(server.wait().success());
    assert_eq!(say(&mut disk.start(LOGGED).1, "FCALL f 0").integer(), 2);
}
