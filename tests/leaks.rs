//! An embedded server gives back all that it took. This is a program of its own, because other tests'
//! threads, descriptors and memory would spoil the counts.

#![cfg(target_os = "linux")]

use std::alloc::System;
use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Starts an interpreter and the thread that frees large values, and leaves a client blocked.
const REQUESTS: &str = "EVAL \"for n = 1, 200 do redis.call('SADD', 'set', 'x' .. n) end\" 0\r\n\
                        KERMES CHECKPOINT full\r\nUNLINK set\r\nBLPOP queue 0\r\n";
const REPLIES: &[u8] = b"$-1\r\n+OK\r\n:1\r\n";

fn use_a_server(round: usize) {
    let server = kermes::Server::start_with([("io-threads", 1 + round % 2)]).unwrap();
    let mut client = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port())).unwrap();
    client.write_all(REQUESTS.as_bytes()).unwrap();
    let mut replies = [0; REPLIES.len()];
    client.read_exact(&mut replies).unwrap();
    assert_eq!(replies, REPLIES);
    server.freeze().unwrap();
}

fn count(kind: &str) -> usize {
    fs::read_dir(format!("/proc/self/{kind}")).unwrap().count()
}

fn allocated_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

#[test]
fn a_thousand_servers_in_a_row_leak_nothing() {
    const SERVERS: usize = 1000;
    let directory = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&directory).unwrap();
    let (threads, descriptors) = (count("task"), count("fd"));
    use_a_server(0);
    let bytes = allocated_bytes();
    (0..SERVERS).for_each(use_a_server);

    // The test harness may allocate a little meanwhile, but not a byte for each server.
    assert!(allocated_bytes() < bytes + SERVERS, "{bytes} bytes have become {}", allocated_bytes());
    assert_eq!(count("fd"), descriptors);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0, "files are left");
    // A thread that has been joined is listed for a moment longer.
    let started = Instant::now();
    while count("task") != threads {
        assert!(started.elapsed() < Duration::from_secs(10), "a thread is left");
    }
}
