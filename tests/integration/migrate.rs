//! `MIGRATE` to a second server, and to ones that misbehave.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use crate::support::{Client, Program, Reply, Server};

fn say(client: &mut Client, line: &str) -> Reply {
    client.call(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn keys_move_with_their_deadlines_unless_they_are_refused() {
    let [here, there] = [(); 2].map(|()| Server::start(&Program::kermes(), &[]));
    let (mut source, mut target) = (here.connect(), there.connect());
    let migrate = format!("MIGRATE 127.0.0.1 {}", there.address().port());
    say(&mut source, "SET a 1 EX 1000");
    say(&mut source, &format!("RPUSH b x {}", "y".repeat(1 << 20)));
    say(&mut source, "SET c 3");

    assert!(say(&mut source, &format!("{migrate} a 99 5000")).text().ends_with("DB index is out of range"));
    assert_eq!(say(&mut target, "DBSIZE").integer(), 0);
    say(&mut target, "SELECT 2");
    assert_eq!(say(&mut source, &format!("{migrate} c 2 5000 COPY")).text(), "OK");
    let reply = say(&mut source, &format!("{migrate}  2 5000 KEYS a c missing b"));
    assert_eq!(
        reply.text(),
        "ERR Target instance replied with error: BUSYKEY Target key name already exists."
    );
    assert_eq!(say(&mut source, "KEYS *").raw, b"*1\r\n$1\r\nc\r\n");
    assert!((900..=1000).contains(&say(&mut target, "TTL a").integer()));
    assert_eq!(say(&mut target, "LINDEX b 1").bytes().len(), 1 << 20);

    assert_eq!(say(&mut source, &format!("{migrate} c 2 5000 REPLACE")).text(), "OK");
    assert_eq!(say(&mut source, &format!("{migrate} c 2 5000")).text(), "NOKEY");
}

#[test]
fn a_key_stays_unless_the_target_says_ok() {
    let server = Server::start(&Program::kermes(), &[]);
    let mut client = server.connect();
    say(&mut client, "SET k v");
    for answer in
        ["", "+OK\r\n+OK\r\n", "+OK\r\n+OK\r\n+OK", "+OK\r\n+OK\r\n+QUEUED\r\n", "HTTP/1.1 400\r\n\r\n\r\n"]
    {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let target = thread::spawn(move || {
            let (mut stream, mut received) = (listener.accept().unwrap().0, Vec::new());
            stream.write_all(answer.as_bytes()).unwrap();
            _ = stream.read_to_end(&mut received);
            received
        });
        let reply = say(&mut client, &format!("MIGRATE 127.0.0.1 {port} k 0 50 AUTH2 user word"));
        assert_eq!(reply.text(), "IOERR error or timeout reading to target instance", "{answer:?}");
        assert!(target.join().unwrap().starts_with(b"*3\r\n$4\r\nAUTH\r\n$4\r\nuser\r\n$4\r\nword\r\n"));
    }
    assert_eq!(say(&mut client, "EXISTS k").integer(), 1);
}
