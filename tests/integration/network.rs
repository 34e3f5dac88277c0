//! The event loop under awkward clients, with and without I/O threads.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpListener};
use std::thread;

use crate::support::{Client, Program, Server, encode};

fn in_both_modes(arguments: &[&str], test: impl Fn(&mut Server)) {
    for threads in ["1", "3"] {
        test(&mut Server::start(&Program::kermes(), &[arguments, &["--io-threads", threads]].concat()));
    }
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time() {
    in_both_modes(&[], |server| {
        let (mut slow, mut other) = (server.connect(), server.connect());
        for byte in [encode(&["SET", "key", "two words"]), b"GET key\r\n".to_vec()].concat() {
            slow.send_raw(&[byte]).unwrap();
            assert_eq!(other.call(&["PING"]), "+PONG\r\n");
        }
        assert_eq!(slow.read().unwrap(), "+OK\r\n");
        assert_eq!(slow.read().unwrap().text(), "two words");
    });
}

#[test]
fn a_client_may_send_a_long_pipeline_before_it_reads_anything() {
    in_both_modes(&[], |server| {
        let mut client = server.connect();
        let padding = "x".repeat(100);
        client
            .send_raw(&[encode(&["INCR", "count"]), encode(&["ECHO", &padding])].concat().repeat(100_000))
            .unwrap();
        for count in 1..=100_000 {
            assert_eq!(client.read().unwrap().integer(), count);
            assert_eq!(client.read().unwrap().text(), padding);
        }
    });
}

#[test]
fn concurrent_pipelines_each_get_their_own_replies() {
    in_both_modes(&[], |server| {
        let clients: Vec<_> = (0..20).map(|_| server.connect()).collect();
        thread::scope(|scope| {
            for (number, mut client) in clients.into_iter().enumerate() {
                scope.spawn(move || {
                    let request = [encode(&["INCR", &number.to_string()]), encode(&["INCR", "all"])].concat();
                    for round in 0..50 {
                        client.send_raw(&request.repeat(20)).unwrap();
                        for count in 1..=20 {
                            assert_eq!(client.read().unwrap().integer(), round * 20 + count);
                            client.read().unwrap();
                        }
                    }
                });
            }
        });
        assert_eq!(server.connect().call(&["GET", "all"]).text(), "20000");
    });
}

#[test]
fn a_large_value_that_is_being_sent_is_not_changed_by_later_writes() {
    in_both_modes(&[], |server| {
        let (mut reader, mut writer) = (server.connect(), server.connect());
        let value: Vec<u8> = (0..20_000_000u32).map(|index| (index % 251) as u8).collect();
        assert_eq!(writer.call(&[b"SET", &b"big"[..], &value]), "+OK\r\n");
        reader.send_raw(b"GET big\r\nSET asked 1\r\n").unwrap();
        while writer.call(&["GET", "asked"]).is_null() {}
        writer.call(&["SETRANGE", "big", "19999990", "changed"]);
        assert!(reader.read().unwrap().bytes() == value);
        assert_eq!(writer.call(&["GETRANGE", "big", "19999990", "19999996"]).text(), "changed");
    });
}

#[test]
fn an_endless_pipeline_does_not_starve_another_client() {
    in_both_modes(&[], |server| {
        let (mut polite, greedy) = (server.connect(), server.connect());
        let mut socket = greedy.stream.get_ref().try_clone().unwrap();
        let flood = encode(&["INCR", "flood"]).repeat(10_000);
        thread::scope(|scope| {
            let flooder = scope.spawn(move || (0..500).all(|_| socket.write_all(&flood).is_ok()));
            while polite.call(&["GET", "flood"]).is_null() {}
            (0..10).for_each(|_| assert_eq!(polite.call(&["PING"]), "+PONG\r\n"));
            greedy.stream.get_ref().shutdown(Shutdown::Both).unwrap();
            assert!(!flooder.join().unwrap(), "the flood was over before the other client was served");
        });
    });
}

#[test]
fn requests_sent_just_before_closing_are_run_and_answered() {
    in_both_modes(&[], |server| {
        let mut client = server.connect();
        client.send_raw(b"SET key value\r\nGET key\r\n*2\r\n$3\r\nDEL\r\n$3\r\nke").unwrap();
        client.stream.get_ref().shutdown(Shutdown::Write).unwrap();
        assert_eq!(client.read().unwrap(), "+OK\r\n");
        assert_eq!(client.read().unwrap().text(), "value");
        assert!(client.read().is_err());
        assert_eq!(server.connect().call(&["GET", "key"]).text(), "value");
    });
}

#[test]
fn past_maxclients_a_connection_is_refused_until_one_leaves() {
    in_both_modes(&["--maxclients", "2"], |server| {
        let (mut first, mut second) = (server.connect(), server.connect());
        assert_eq!(second.call(&["PING"]), "+PONG\r\n");
        let mut third = server.connect();
        assert_eq!(third.read().unwrap(), "-ERR max number of clients reached\r\n");
        assert!(third.read().is_err());
        drop(second);
        first.wait_for_info("connected_clients", "1");
        assert_eq!(server.connect().call(&["PING"]), "+PONG\r\n");
        assert_eq!(first.info("rejected_connections").unwrap(), "1");
    });
}

#[test]
fn an_oversized_request_is_refused_as_soon_as_it_is_declared() {
    in_both_modes(&[], |server| {
        let mut admin = server.connect();
        admin.call(&["CONFIG", "SET", "proto-max-bulk-len", "2mb", "client-query-buffer-limit", "1mb"]);
        let mut client = server.connect();
        client.send_raw(b"*2\r\n$4\r\nECHO\r\n$2097153\r\n").unwrap();
        assert_eq!(client.read().unwrap(), "-ERR Protocol error: invalid bulk length\r\n");
        let mut client = server.connect();
        client.send_raw(b"*2\r\n$4\r\nECHO\r\n$2097152\r\n").unwrap();
        assert_eq!(client.read().unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
        assert_eq!(admin.info("client_query_buffer_limit_disconnections").unwrap(), "1");
    });
}

#[test]
fn a_client_that_does_not_read_is_cut_off_at_its_output_limit() {
    in_both_modes(&["--client-output-buffer-limit", "normal 1mb 0 0"], |server| {
        let (mut admin, mut deaf) = (server.connect(), server.connect());
        admin.call(&["SETRANGE", "big", "100000", "x"]);
        deaf.send_raw(&b"GET big\r\n".repeat(1000)).unwrap();
        admin.wait_for_info("client_output_buffer_limit_disconnections", "1");
        assert_eq!(admin.info("connected_clients").unwrap(), "1");
    });
}

#[test]
fn a_pipeline_stops_running_at_the_output_limit() {
    in_both_modes(&["--client-output-buffer-limit", "normal 1mb 0 0"], |server| {
        let (mut admin, mut greedy) = (server.connect(), server.connect());
        admin.call(&["SETRANGE", "big", "600000", "x"]);
        greedy.send_raw(&b"INCR runs\r\nGETRANGE big 0 -1\r\n".repeat(20)).unwrap();
        admin.wait_for_info("client_output_buffer_limit_disconnections", "1");
        assert_eq!(admin.call(&["GET", "runs"]), "$1\r\n2\r\n");
    });
}

#[test]
fn an_idle_client_is_closed_after_the_timeout() {
    let server = Server::start(&Program::kermes(), &["--timeout", "1"]);
    assert_eq!(server.connect().read().unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
}

#[test]
fn the_port_can_move_and_stays_if_the_new_one_is_taken() {
    in_both_modes(&[], |server| {
        let (mut client, taken) = (server.connect(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        let address = taken.local_addr().unwrap();
        let command = ["CONFIG", "SET", "port", &address.port().to_string()];
        assert!(client.call(&command).is_error());
        assert_eq!(server.connect().call(&["PING"]), "+PONG\r\n");
        drop(taken);
        assert_eq!(client.call(&command), "+OK\r\n");
        assert_eq!(Client::tcp(address).unwrap().call(&["PING"]), "+PONG\r\n");
    });
}

#[test]
fn ipv6_is_served_where_the_machine_has_it() {
    let server = Server::start(&Program::kermes(), &["--bind", "127.0.0.1", "-::1"]);
    let reply = Client::tcp((Ipv6Addr::LOCALHOST, server.address().port()).into())
        .map(|mut client| client.call(&["PING"]).text());
    assert_eq!(reply.ok().as_deref(), TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).ok().map(|_| "PONG"));
}

#[test]
fn readers_that_have_left_do_not_pile_up_under_a_tracked_key() {
    let server = Server::start(&Program::kermes(), &[]);
    let read = || {
        let mut client = server.connect();
        for command in [&["HELLO", "3"][..], &["CLIENT", "TRACKING", "ON"], &["GET", "key"]] {
            assert!(!client.call(command).is_error());
        }
        client
    };
    let mut staying = read();
    (0..200).for_each(|_| drop(read()));
    let mut writer = server.connect();
    assert!(writer.info("tracking_total_items").unwrap().parse::<usize>().unwrap() < 64);
    writer.call(&["SET", "key", "value"]);
    assert_eq!(staying.read().unwrap(), ">2\r\n$10\r\ninvalidate\r\n*1\r\n$3\r\nkey\r\n");
}

#[test]
fn unblocking_makes_a_wait_for_replicas_answer_as_at_its_time_out() {
    let server = Server::start(&Program::kermes(), &[]);
    let (mut waiter, mut admin) = (server.connect(), server.connect());
    for (request, answer) in [("WAIT 1 0\r\n", ":0\r\n"), ("WAITAOF 0 1 0\r\n", "*2\r\n:0\r\n:0\r\n")] {
        waiter.send_raw(request.as_bytes()).unwrap();
        admin.wait_for_info("blocked_clients", "1");
        assert_eq!(admin.call(&["CLIENT", "UNBLOCK", "1"]).integer(), 1);
        assert_eq!(waiter.read().unwrap(), answer);
    }
}
