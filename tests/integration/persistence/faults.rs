//! A disk that fails to write or to sync.

use std::fs;
use std::process::Command;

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
