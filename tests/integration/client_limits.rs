//! Connections that are closed for being idle, for not reading, or for holding too much.

use std::thread;
use std::time::{Duration, Instant};

use crate::support::{Client, Program, Server, encode};

fn await_field(client: &mut Client, field: &str, value: &str) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while client.info(field).unwrap() != value {
        assert!(Instant::now() < deadline, "{field} never became {value}");
        thread::sleep(Duration::from_millis(20));
    }
}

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
    await_field(&mut admin, "client_output_buffer_limit_disconnections", "1");
}

#[test]
fn an_idle_client_goes_even_if_it_has_replies_to_read() {
    let server = Server::start(&Program::kermes(), &["--timeout", "1"]);
    let mut deaf = server.connect();
    deaf.send_raw(&encode(&["ECHO", &large_value()])).unwrap();
    await_field(&mut server.connect(), "connected_clients", "1");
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
        await_field(&mut admin, "evicted_clients", "1");
        assert!(heavy.read().is_err());
        assert_eq!((spared.call(&["EXEC"]).items().len(), light.call(&["EXEC"]).items().len()), (50, 10));
    }
}
