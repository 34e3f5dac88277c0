//! The server as a process: how it starts, listens and ends.

use rustix::process::Signal;

use crate::support::{Client, Program, Server};

#[test]
fn signals_end_the_server_cleanly() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = Server::start(&Program::kermes(), &[]);
        let mut client = server.connect();
        assert_eq!(client.call(&["PING"]), "+PONG\r\n");
        server.signal(signal);
        assert_eq!(server.wait().code(), Some(0));
        assert!(client.read().is_err());
    }
}

#[test]
fn a_unix_socket_serves_the_same_data() {
    let server = Server::start(&Program::kermes(), &["--unixsocket", "kermes.sock"]);
    let mut local = Client::unix(&server.directory().join("kermes.sock")).unwrap();
    assert!(local.call(&["GET", "hits"]).is_null());
    assert_eq!(local.call(&["INCR", "hits"]).integer(), 1);
    assert_eq!(server.connect().call(&["GET", "hits"]).text(), "1");
    assert!(local.call(&["GET"]).is_error());
}

#[test]
fn a_bad_setting_stops_start_up_and_is_named() {
    let (status, log) = Server::try_start(&Program::kermes(), &["--maxclient", "10"]).err().unwrap();
    assert_eq!(status.code(), Some(1));
    assert!(log.contains("maxclient"), "{log}");
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernel_is_told_of_cpus_and_of_the_out_of_memory_score() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpu = (0..).find(|&cpu| allowed.is_set(cpu)).unwrap().to_string();
    let server = Server::start(&Program::kermes(), &["--server-cpulist", &cpu]);
    let read = |name| std::fs::read_to_string(format!("/proc/{}/{name}", server.pid().as_raw_pid())).unwrap();
    assert!(read("status").contains(&format!("Cpus_allowed_list:\t{cpu}\n")));
    server.connect().call(&[
        "CONFIG",
        "SET",
        "oom-score-adj",
        "absolute",
        "oom-score-adj-values",
        "1000 0 0",
    ]);
    assert_eq!(read("oom_score_adj"), "1000\n");
}
