//! Connections that are closed for being idle, for not reading, or for holding too much.

use std::thread;
use std::time::Duration;

use crate::support::{Client, Program, Server, encode};

/// More than a socket holds.
fn large_value() -> String {
    "x".repeat(20 << 20)
}

#[test]
fn a_subscriber_over_its_soft_limit_goes_even_if_nothing_more_is_sent() {
    let server = Server::start(&Program::kermes(), &["--client-output-buffer-limit", "pubsub 0 1mb 1"]);
    let (mut admin, mut deaf) = (server.connect(), server.connect());
    deaf.call(&["SUBSCRIBE", "news"]);
    admin.call(&["PUBLISH", "news", &large_value()]);
    admin.wait_for_info("client_output_buffer_limit_disconnections", "1");
}

#[test]
fn an_idle_client_goes_even_if_it_has_replies_to_read() {
    let server = Server::start(&Program::kermes(), &["--timeout", "1"]);
    let mut deaf = server.connect();
    deaf.send_raw(&encode(&["ECHO", &large_value()])).unwrap();
    server.connect().wait_for_info("connected_clients", "1");
}

#[test]
fn the_heaviest_clients_are_evicted_unless_they_have_asked_to_be_spared() {
    for threads in ["1", "3"] {
        let server =
            Server::start(&Program::kermes(), &["--maxmemory-clients", "8mb", "--io-threads", threads]);
        let [mut admin, mut spared, mut light, mut heavy] = [(); 4].map(|()| server.connect());
        let queue = |client: &mut Client, megabytes: usize| {
            client.call(&["MULTI"]);
            for _ in 0..megabytes * 10 {
                client.send_raw(&encode(&["SET", "key", &"x".repeat(100_000)]))?;
                client.read()?;
            }
            std::io::Result::Ok(())
        };
        spared.call(&["CLIENT", "NO-EVICT", "on"]);
        queue(&mut spared, 5).unwrap();
        queue(&mut light, 1).unwrap();
        _ = queue(&mut heavy, 4);
        admin.wait_for_info("evicted_clients", "1");
        assert!(heavy.read().is_err());
        assert_eq!((spared.call(&["EXEC"]).items().len(), light.call(&["EXEC"]).items().len()), (50, 10));
    }
}

#[test]
fn a_client_that_is_slowly_sending_one_request_is_not_idle() {
    let server = Server::start(&Program::kermes(), &["--timeout", "2"]);
    let (mut slow, mut idle) = (server.connect(), server.connect());
    slow.send_raw(b"PING\r\n*2\r\n$4\r\nECHO\r\n$100000\r\n").unwrap();
    slow.read().unwrap();
    idle.call(&["PING"]);
    let (mut admin, mut sent) = (server.connect(), 0);
    while !admin.call(&["CLIENT", "LIST", "ID", "2"]).text().is_empty() {
        slow.send_raw(b"x").unwrap();
        sent += 1;
        thread::sleep(Duration::from_millis(20));
    }
    slow.send_raw(&vec![b'x'; 100_002 - sent]).unwrap();
    assert_eq!(slow.read().unwrap().bytes().len(), 100_000);
}

#[test]
fn a_client_over_its_input_limit_goes_even_if_it_has_replies_to_read() {
    let server = Server::start(&Program::kermes(), &["--client-query-buffer-limit", "30mb"]);
    let (mut admin, mut deaf) = (server.connect(), server.connect());
    deaf.send_raw(&[&encode(&["ECHO", &large_value()])[..], b"*1\r\n$40000000\r\n"].concat()).unwrap();
    admin.wait_for_info("client_query_buffer_limit_disconnections", "1");
    admin.wait_for_info("connected_clients", "1");
}

#[test]
fn a_client_that_has_quit_but_does_not_read_gets_nothing_more_and_can_be_killed() {
    let server = Server::start(&Program::kermes(), &[]);
    let (mut admin, mut deaf) = (server.connect(), server.connect());
    deaf.call(&["SUBSCRIBE", "news"]);
    admin.call(&["PUBLISH", "news", &large_value()]);
    deaf.send_raw(b"QUIT\r\n").unwrap();
    admin.wait_for_info("pubsub_clients", "0");
    assert!(admin.call(&["CLIENT", "LIST"]).text().contains(" flags=c "));
    assert_eq!(admin.call(&["CLIENT", "KILL", "ID", "2"]).integer(), 1);
    admin.wait_for_info("connected_clients", "1");
}

#[test]
#[cfg(target_os = "linux")]
fn new_clients_are_refused_while_descriptors_have_run_out() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let server = Server::start(&Program::kermes(), &[]);
    prlimit(Some(server.pid()), Resource::Nofile, Rlimit { current: Some(32), maximum: Some(32) }).unwrap();
    let mut clients = [(); 40].map(|()| server.connect());
    assert_eq!(clients[39].read().unwrap(), "-ERR max number of clients reached\r\n");
    clients[0].call(&["CLIENT", "KILL", "TYPE", "normal"]);
    clients[0].wait_for_info("connected_clients", "1");
    assert_eq!(server.connect().call(&["PING"]), "+PONG\r\n");
}

#[test]
fn clients_that_leave_during_a_long_script_make_room_for_one_that_kills_it() {
    for threads in ["1", "3"] {
        let arguments = ["--maxclients", "2", "--busy-reply-threshold", "1", "--io-threads", threads];
        let server = Server::start(&Program::kermes(), &arguments);
        let (mut looper, mut prober) = (server.connect(), server.connect());
        looper.send_raw(&encode(&["EVAL", "while true do end", "0"])).unwrap();
        while !prober.call(&["PING"]).is_error() {}
        drop((looper, prober));
        let kills = |_| {
            thread::sleep(Duration::from_millis(10));
            let mut killer = server.connect();
            killer.send_raw(b"SCRIPT KILL\r\n").and_then(|()| killer.read()).is_ok_and(|it| it == "+OK\r\n")
        };
        assert!((0..3000).any(kills));
    }
}

#[test]
fn a_redirection_is_broken_as_soon_as_its_receiver_is_closed() {
    let server = Server::start(&Program::kermes(), &[]);
    let (mut receiver, mut cacher) = (server.connect(), server.connect());
    receiver.call(&["SUBSCRIBE", "__redis__:invalidate"]);
    cacher.call(&["HELLO", "3"]);
    cacher
        .send_raw(b"CLIENT TRACKING on REDIRECT 1\r\nGET key\r\nCLIENT KILL ID 1\r\nSET key 1\r\n")
        .unwrap();
    let replies = [(); 5].map(|()| cacher.read().unwrap());
    assert_eq!(replies[4], ">2\r\n$21\r\ntracking-redir-broken\r\n:1\r\n");
}
