//! A disk that fails to write or to sync.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::{Disk, LOGGED, say};
use crate::support::{Client, Program, Server};

fn start_on_faulty(disk: &Disk, policy: &str) -> (Server, Client, Client) {
    let library = disk.path("faults.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "tests/integration/persistence/faults.c", "-o"]).arg(&library);
    assert!(compiler.status().unwrap().success());
    let arguments = disk.arguments(&["--appendonly", "yes", "--appendfsync", policy]);
    let server =
        Server::try_start_with(&Program::kermes(), &arguments, &[("LD_PRELOAD", library.to_str().unwrap())])
            .unwrap();
    let (writer, reader) = (server.connect(), server.connect());
    (server, writer, reader)
}

fn has_reply_waiting(client: &Client) -> bool {
    client
        .stream
        .get_ref()
        .recv_with_flags(&mut [std::mem::MaybeUninit::uninit()], libc::MSG_PEEK | libc::MSG_DONTWAIT)
        .is_ok()
}

/// Makes one write fail, and checks how the server behaves until the fault is lifted, and after.
fn survives(fault: &str, policy: &str, error: &str) {
    let disk = Disk::new();
    let (mut server, mut writer, mut reader) = start_on_faulty(&disk, policy);
    say(&mut writer, "SET key 1");
    let trigger = server.directory().join(fault);
    fs::write(&trigger, "").unwrap();
    writer.send_raw(b"INCR key\r\n").unwrap();
    assert!(server.wait_for_log("Error writing to the AOF file"));
    let mut late = server.connect();
    assert_eq!(say(&mut late, "INCR key").text(), format!("MISCONF Errors writing to the AOF file: {error}"));
    assert_eq!(say(&mut reader, "GET key").text(), "2");
    assert_eq!(
        has_reply_waiting(&writer),
        (fault, policy) == ("fail-sync", "everysec"),
        "only what is logged is acknowledged"
    );

    fs::remove_file(trigger).unwrap();
    assert_eq!(writer.read().unwrap().integer(), 2);
    reader.wait_for_info("aof_last_write_status", "ok");
    assert_eq!(
        reader.info("aof_rewrites").unwrap() != "0",
        fault == "fail-sync",
        "only a rewrite mends a failed sync"
    );
    assert_eq!(say(&mut writer, "INCR key").integer(), 3);
    drop(server);
    assert_eq!(disk.value_after_start(LOGGED, "key").unwrap(), "3");
}

#[test]
fn a_failed_write_holds_its_reply_until_a_retry_succeeds() {
    for policy in ["always", "everysec"] {
        survives("fail-write", policy, "No space left on device");
    }
}

#[test]
fn a_failed_sync_refuses_writes_until_a_rewrite_succeeds() {
    for policy in ["always", "everysec"] {
        survives("fail-sync", policy, "Input/output error");
    }
}

/// Makes the write of an `INCR` fail, and returns the file that keeps the fault in force.
fn fail_a_write(server: &mut Server, writer: &mut Client) -> PathBuf {
    let trigger = server.directory().join("fail-write");
    fs::write(&trigger, "").unwrap();
    writer.send_raw(b"INCR key\r\n").unwrap();
    assert!(server.wait_for_log("Error writing to the AOF file"));
    trigger
}

#[test]
fn a_failed_write_ends_even_if_a_rewrite_is_the_first_to_retry_it() {
    let disk = Disk::new();
    let (mut server, mut writer, mut other) = start_on_faulty(&disk, "always");
    let trigger = fail_a_write(&mut server, &mut writer);
    // The next retry is then a whole interval away.
    std::thread::sleep(Duration::from_millis(20));
    fs::remove_file(trigger).unwrap();
    say(&mut other, "BGREWRITEAOF");
    assert_eq!(writer.read().unwrap().integer(), 1);
    assert_eq!(say(&mut writer, "INCR key").integer(), 2);
}

#[test]
fn a_sync_that_fails_after_a_failed_write_stops_the_rewrite_that_counts_on_it() {
    let disk = Disk::new();
    let (mut server, mut writer, _) = start_on_faulty(&disk, "always");
    for command in ["SET key 1", "CONFIG SET rdb-key-save-delay 100000000", "BGREWRITEAOF", "INCR key"] {
        assert!(!say(&mut writer, command).is_error());
    }
    say(&mut writer, "CONFIG SET rdb-key-save-delay 0");
    let (failing_write, failing_sync) =
        (fail_a_write(&mut server, &mut writer), server.directory().join("fail-sync"));
    fs::write(&failing_sync, "").unwrap();
    fs::remove_file(failing_write).unwrap();
    assert!(server.wait_for_log("Killing running"));
    fs::remove_file(failing_sync).unwrap();
    assert_eq!(writer.read().unwrap().integer(), 3);
    drop(server);
    assert_eq!(disk.value_after_start(LOGGED, "key").unwrap(), "3");
}

#[test]
fn a_client_whose_replies_are_held_can_still_be_closed() {
    for is_killed in [false, true] {
        let disk = Disk::new();
        let (mut server, mut writer, mut admin) = start_on_faulty(&disk, "always");
        admin.call(&["CONFIG", "SET", "client-output-buffer-limit", "normal 1mb 0 0"]);
        say(&mut writer, "SETRANGE large 100000 x");
        fail_a_write(&mut server, &mut writer);
        if is_killed {
            assert_eq!(say(&mut admin, "CLIENT KILL TYPE normal").integer(), 1);
        } else {
            writer.send_raw(&b"GET large\r\n".repeat(20)).unwrap();
        }
        admin.wait_for_info("connected_clients", "1");
        assert!(writer.read().is_err(), "what is not logged is not acknowledged");
    }
}

#[test]
fn only_a_snapshot_that_fails_in_the_background_stops_writes() {
    let server = Server::start(&Program::kermes(), &["--save", "3600 1"]);
    let mut client = server.connect();
    fs::create_dir(server.directory().join("dump.rdb")).unwrap();
    assert!(say(&mut client, "SAVE").is_error() && say(&mut client, "SHUTDOWN").is_error());
    assert_eq!(say(&mut client, "SET key 1"), "+OK\r\n");
    say(&mut client, "BGSAVE");
    client.wait_for_info("rdb_last_bgsave_status", "err");
    assert!(say(&mut client, "SAVE").is_error());
    assert!(say(&mut client, "SET key 2").text().starts_with("MISCONF"));
}
