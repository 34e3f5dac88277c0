//! `metrics-port`.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use crate::support::{Program, Server};

const SCRAPE: &str = "GET /metrics?x=1 HTTP/1.1\r\nHost: a\r\n\r\n";

fn start(arguments: &[&str]) -> (Server, u16) {
    let attempt = |_| {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let text = port.to_string();
        let arguments = [&["--metrics-port", &text], arguments].concat();
        Some((Server::try_start(&Program::kermes(), &arguments).ok()?, port))
    };
    (0..5).find_map(attempt).expect("the server starts")
}

fn send(port: u16, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn response(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_scrape_gives_the_figures_of_info_and_leaves_no_trace_in_them() {
    let (mut server, port) = start(&["--io-threads", "2"]);
    let mut client = server.connect();
    client.call(&["SET", "a", "1"]);
    for _ in 0..2 {
        let page = response(send(port, SCRAPE));
        assert!(page.starts_with("HTTP/1.1 200 OK\r\n"), "{page}");
        for sample in ["up 1", "db_keys{db=\"db0\"} 1", "commands_processed_total 1", "connected_clients 1"] {
            assert!(page.contains(&format!("\nredis_{sample}\n")), "{sample} is not in {page}");
        }
    }
    client.send_raw(b"SHUTDOWN\r\n").unwrap();
    assert!(server.wait().success());
}

#[test]
fn a_scrape_is_answered_during_a_long_script() {
    let (server, port) = start(&["--busy-reply-threshold", "1"]);
    let (mut runner, mut other) = (server.connect(), server.connect());
    runner.send_raw(b"EVAL 'while true do end' 0\r\n").unwrap();
    while !other.call(&["PING"]).is_error() {}
    assert!(response(send(port, SCRAPE)).contains("\nredis_up 1\n"));
    assert_eq!(other.call(&["SCRIPT", "KILL"]), "+OK\r\n");
}

#[test]
fn other_requests_are_refused() {
    let (_server, port) = start(&[]);
    let endless = "a".repeat(8 << 10);
    for (request, status) in [("GET / HTTP/1.0\n\n", "404"), ("FLUSHALL\r\n\r\n", "501"), (&endless, "400")] {
        assert!(response(send(port, request)).starts_with(&format!("HTTP/1.1 {status} ")), "{status}");
    }
    assert!(response(send(port, "HEAD /metrics HTTP/1.1\r\n\r\n")).ends_with("close\r\n\r\n"));
}

#[test]
fn slow_requests_hold_up_nobody() {
    let (_server, port) = start(&[]);
    let mut slow = Vec::from_iter((0..20).map(|_| send(port, "")));
    slow[19].write_all(b"GET /met").unwrap();
    assert!(response(send(port, SCRAPE)).contains("\nredis_up 1\n"));
    assert_eq!(response(slow.remove(0)), "");
    let mut newest = slow.pop().unwrap();
    newest.write_all(b"rics HTTP/1.1\r\n\r\n").unwrap();
    assert!(response(newest).contains("\nredis_up 1\n"));
}
