//! What must survive when things go wrong between real processes.

use std::fs;

use rustix::process::Signal;

use super::{Node, eventually};

#[test]
fn a_replica_keeps_its_data_aside_before_it_follows_a_primary_that_has_lost_all() {
    let mut primary = Node::kermes("");
    primary.say("DEBUG POPULATE 100");
    let mut replica = primary.replica("--save 3600 1");
    let digest = replica.say("DEBUG DIGEST");
    primary.kill();
    primary.restart(None);
    primary.say("SET written-since 1");
    replica.follow(&primary);
    replica.assert_copy_of(&mut primary);

    let names =
        fs::read_dir(&replica.files).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let [name] = &names.filter(|name| name != "dump.rdb").collect::<Vec<_>>()[..] else {
        panic!("one side file")
    };
    assert!(replica.server.wait_for_log(name));
    let mut rescue = Node::kermes(&format!("--dir {} --dbfilename {name}", replica.files.path().display()));
    assert_eq!(rescue.say("DEBUG DIGEST"), digest);
}

#[test]
fn a_replica_that_cannot_keep_up_is_cut_off_and_comes_back() {
    let mut primary = Node::kermes("--client-output-buffer-limit replica 4mb 0 0");
    let (mut slow, mut quick) = (primary.replica(""), primary.replica(""));
    slow.server.signal(Signal::STOP);
    let value = "x".repeat(500_000);
    for _ in 0..60 {
        assert_eq!(primary.client.call(&["SET", "k", &value]), "+OK\r\n");
        primary.say("WAIT 1 0");
        assert!(primary.number("mem_total_replication_buffers") < 10 << 20);
    }
    assert_eq!(primary.number("client_output_buffer_limit_disconnections"), 1);
    slow.server.signal(Signal::CONT);
    slow.assert_copy_of(&mut primary);
    quick.assert_copy_of(&mut primary);
    assert_eq!(primary.number("sync_full"), 3);
}

#[test]
fn a_primary_that_dies_during_a_transfer_leaves_the_old_data() {
    for loading in ["disabled", "swapdb"] {
        let mut primary = Node::kermes("--rdb-key-save-delay 10000 --rdbcompression no");
        primary.say("DEBUG POPULATE 1000 key 50000");
        let mut replica = Node::kermes(&format!("--repl-diskless-load {loading}"));
        replica.say("SET old 1");
        replica.follow(&primary);
        eventually("the transfer begins", || {
            replica.client.info("master_sync_read_bytes").is_some_and(|bytes| bytes != "0")
        });
        primary.kill();
        replica.client.wait_for_info("master_sync_in_progress", "0");
        assert_eq!(replica.say("KEYS *"), "*1\r\n$3\r\nold\r\n");
        assert_eq!(fs::read_dir(&replica.files).unwrap().count(), 0);
    }
}

#[test]
fn a_replica_that_asks_for_a_reply_is_cut_off() {
    let mut primary = Node::kermes("");
    let mut replica = primary.server.connect();
    replica.send_raw(b"SYNC\r\nSET k 1\r\n").unwrap();
    assert!(primary.server.wait_for_log("Replica generated a reply to command 'set'"));
    assert_eq!(primary.say("DBSIZE"), ":0\r\n");
}

#[test]
fn a_transaction_that_writes_after_replicaof_does_not_pass_for_a_copy() {
    let mut old = Node::kermes("");
    let mut new = old.replica("");
    old.say("SET k 1");
    old.say("WAIT 1 0");
    new.catch_up_with(&mut old);
    new.say("REPLICAOF NO ONE");
    for line in ["MULTI", &format!("REPLICAOF 127.0.0.1 {}", new.port()), "SET stray 1", "EXEC"] {
        old.say(line);
    }
    old.assert_copy_of(&mut new);
}

#[test]
fn a_replica_that_cannot_save_takes_no_writes_until_it_can() {
    let mut primary = Node::kermes("");
    let mut replica = primary.replica("--save 3600 1");
    fs::remove_dir_all(&replica.files).unwrap();
    assert!(replica.say("BGSAVE").is_error());
    replica.client.wait_for_info("master_link_status", "down");
    primary.say("SET k 1");
    fs::create_dir(&replica.files).unwrap();
    assert_eq!(replica.say("SAVE"), "+OK\r\n");
    replica.assert_copy_of(&mut primary);
    assert_eq!(primary.number("sync_full"), 1);
}

#[test]
fn each_side_gives_up_on_a_silent_other() {
    let mut primary = Node::kermes("");
    let mut replica = primary.replica("");
    primary.say("SET k 1");
    primary.say("WAIT 1 0");
    replica.server.signal(Signal::STOP);
    primary.say("CONFIG SET repl-timeout 1");
    assert!(primary.server.wait_for_log("Disconnecting timedout replica"));
    primary.say("CONFIG SET repl-timeout 60");
    replica.server.signal(Signal::CONT);
    primary.say("SET k 2");
    replica.catch_up_with(&mut primary);

    primary.server.signal(Signal::STOP);
    replica.say("CONFIG SET repl-timeout 1");
    assert!(replica.server.wait_for_log("MASTER timeout"));
    assert_eq!(replica.say("GET k").text(), "2");
}

#[test]
fn half_loaded_data_is_not_saved_by_debug() {
    let (mut primary, mut replica) = (Node::kermes(""), Node::kermes("--key-load-delay 100000"));
    primary.say("DEBUG POPULATE 1000");
    replica.say("SET old 1");
    replica.follow(&primary);
    replica.client.wait_for_info("loading", "1");
    for line in ["DEBUG RELOAD", "DEBUG LOADAOF"] {
        assert!(replica.say(line).text().starts_with("LOADING"));
    }
}
