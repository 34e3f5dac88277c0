//! The library: servers within this process.

use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use kermes::commands::Directive;
use kermes::config::{Config, LogLevel};
use kermes::{Error, Fault, Server};

use crate::support::Client;

fn address(server: &Server) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, server.port()).into()
}

fn connect(server: &Server) -> Client {
    Client::tcp(address(server)).unwrap()
}

#[test]
fn hundreds_run_at_once_without_touching_each_other() {
    let servers: Vec<_> = (0..300).map(|_| Server::start().unwrap()).collect();
    let mut clients: Vec<_> = servers.iter().map(connect).collect();
    for (number, client) in clients.iter_mut().enumerate() {
        client.say(&format!("SET number {number} EX 3600"));
    }
    servers.iter().step_by(2).for_each(|server| server.advance(Duration::from_secs(3600)).unwrap());
    for (number, client) in clients.iter_mut().enumerate() {
        let value = client.say("GET number");
        assert!(if number % 2 == 0 { value.is_null() } else { value.text() == number.to_string() });
    }
}

#[test]
fn each_method_reaches_its_control() {
    for io_threads in [1, 3] {
        let server = Server::start_with([("io-threads", io_threads)]).unwrap();
        let mut client = connect(&server);
        server.freeze().unwrap();
        assert_eq!(client.say("TIME"), client.say("TIME"));
        server.resume().unwrap();
        assert_ne!(client.say("TIME"), client.say("TIME"));
        let mut draw = || server.seed(1).map(|()| client.call(&["EVAL", "return math.random(1e9)", "0"]));
        assert_eq!(draw(), draw());

        server.inject(Fault::disconnect("ping")).unwrap();
        assert!(connect(&server).is_cut_off_by("PING"));
        server.clear_faults().unwrap();
        client.say("SET kept 1");
        server.take_down().unwrap();
        assert!(client.is_cut_off_by("PING"));
        assert_eq!(Client::tcp(address(&server)).err().unwrap().kind(), ErrorKind::ConnectionRefused);
        server.bring_up().unwrap();
        assert_eq!(connect(&server).say("DBSIZE").integer(), 1);
        server.reset().unwrap();
        assert_eq!(connect(&server).say("DBSIZE").integer(), 0);
        assert_eq!(server.roll_back("none"), Err(Error::Refused("no checkpoint is named 'none'".into())));
    }
}

#[test]
fn what_cannot_work_is_refused_with_the_reason() {
    let refusals = [
        ("maxmemory", "1mb", "allocator"),
        ("pidfile", "pid", "process belongs"),
        ("shutdown-on-sigint", "save", "signals"),
        ("maxclient", "1", "did you mean 'maxclients'"),
        ("databases", "1\ndaemonize yes", "integer"),
    ];
    for (name, value, reason) in refusals {
        let error = Server::start_with([(name, value)]).unwrap_err();
        assert!(matches!(&error, Error::Setting(text) if text.contains(reason)), "{error}");
    }
    let server = Server::start().unwrap();
    assert!(connect(&server).say("CONFIG SET maxmemory 1mb").text().contains("allocator"));
    let error = Server::start_with([("port", server.port())]).unwrap_err();
    assert!(matches!(&error, Error::Start(text) if text.contains("Address already in use")), "{error}");
}

#[test]
fn files_are_used_only_where_they_are_asked_for() {
    let directory = tempfile::tempdir().unwrap();
    let dir = directory.path().to_str().unwrap();
    let count_runs = |more: (&str, &str)| {
        let server = Server::start_with([("dir", dir), more]).unwrap();
        connect(&server).say("INCR runs").integer()
    };
    assert_eq!(count_runs(("save", "")), 1);
    assert_eq!(fs::read_dir(dir).unwrap().count(), 0);
    assert_eq!([("save", "900 1"), ("appendonly", "yes"), ("appendonly", "yes")].map(count_runs), [1, 2, 3]);

    let server = Server::start_with([("dir", dir), ("port", "0"), ("unixsocket", "socket")]).unwrap();
    let mut client = Client::unix(server.url().strip_prefix("unix://").unwrap().as_ref()).unwrap();
    assert!(!client.say("BGSAVE").is_error());
    assert_eq!(client.info("total_forks").unwrap(), "0");
    fs::write(directory.path().join("dump.rdb"), "REDIS0011 damaged").unwrap();
    assert!(matches!(Server::start_with([("dir", dir)]), Err(Error::Start(_))));
}

#[test]
fn an_endless_script_refuses_controls_and_ends_with_the_handle() {
    for threshold in [0, 1] {
        let server = Server::start_with([("busy-reply-threshold", threshold)]).unwrap();
        let mut client = connect(&server);
        client.send_raw(b"EVAL 'while true do end' 0\r\n").unwrap();
        if threshold > 0 {
            let error = std::iter::repeat_with(|| server.freeze()).find_map(Result::err).unwrap();
            assert!(error.to_string().starts_with("BUSY"), "{error}");
        } else {
            std::thread::sleep(Duration::from_millis(50));
        }
        drop(server);
        assert!(client.read().is_err());
    }
}

#[test]
fn scripts_have_the_stack_that_their_limits_assume() {
    let server = Server::start().unwrap();
    let script = "local function f() return string.gsub('x', 'x', f) end return f()";
    assert!(connect(&server).call(&["EVAL", script, "0"]).text().contains("stack overflow"));
}

#[test]
fn a_server_that_has_stopped_says_so_and_stops_no_other() {
    let [stopped, other] = [(); 2].map(|()| Server::start().unwrap());
    assert!(connect(&stopped).is_cut_off_by("SHUTDOWN"));
    assert_eq!(stopped.freeze(), Err(Error::Stopped));
    assert_eq!(other.freeze(), Ok(()));
}

/// No request is known to panic, so this takes the server apart to get at its thread.
#[test]
fn a_panic_closes_its_server_and_leaves_no_control_waiting() {
    let directory = tempfile::tempdir().unwrap();
    let (dir, unixsocket) = (directory.path().into(), Some("socket".into()));
    let config =
        Config { dir, port: 0, unixsocket, loglevel: LogLevel::Nothing, io_threads: 2, ..Config::default() };
    let (sender, remotes) = std::sync::mpsc::channel();
    let thread = std::thread::spawn(move || {
        let mut server = kermes::server::Server::bind(config).unwrap();
        sender.send(server.embed()).unwrap();
        server.run(|| panic!("a broken invariant")).is_ok()
    });
    let remote = remotes.recv().unwrap();
    while remote.send(Directive::Freeze).is_some() {}
    assert!(thread.join().is_err());
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn a_replica_follows_a_rollback_and_a_reset_ends_both_roles() {
    let directory = tempfile::tempdir().unwrap();
    let start = |file| {
        Server::start_with([("dir", directory.path().to_str().unwrap()), ("dbfilename", file)]).unwrap()
    };
    let [primary, replica] = ["primary.rdb", "replica.rdb"].map(start);
    let (mut writer, mut reader) = (connect(&primary), connect(&replica));
    writer.say("SET a 1");
    primary.checkpoint("one").unwrap();
    writer.say("MSET a 2 b 2");
    reader.say(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    reader.wait_for_info("master_link_status", "up");
    primary.roll_back("one").unwrap();
    primary.advance(Duration::from_secs(3600)).unwrap();
    writer.say("INCRBY a 10");
    assert_eq!(writer.say("WAIT 1 0").integer(), 1);
    assert_eq!(reader.say("MGET a b"), "*2\r\n$2\r\n11\r\n$-1\r\n");
    assert!(replica.roll_back("one").unwrap_err().to_string().contains("replica"));

    let history = writer.info("master_replid");
    replica.reset().unwrap();
    assert_eq!(connect(&replica).say("INCR a").integer(), 1);
    writer.wait_for_info("connected_slaves", "0");
    primary.reset().unwrap();
    assert_ne!(connect(&primary).info("master_replid"), history);
    drop((primary, replica));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}
