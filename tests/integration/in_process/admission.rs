use kermes::engine::{Guest, Peer};

use super::Bench;

#[test]
fn protected_mode_admits_only_local_clients() {
    let mut bench = Bench::new(1);
    let admits = |bench: &mut Bench, address: &str| {
        let outcome = bench.engine.lend().connect(Peer::Tcp(address.parse().unwrap()), &bench.clock);
        outcome.inspect_err(|error| assert_eq!(error.code(), b"DENIED")).is_ok()
    };
    for local in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
        assert!(admits(&mut bench, local));
    }
    for remote in ["192.0.2.1:1", "[2001:db8::1]:1"] {
        assert!(!admits(&mut bench, remote));
    }
    assert_eq!(bench.say("CONFIG SET protected-mode no"), "+OK\r\n");
    assert!(admits(&mut bench, "192.0.2.1:1"));
}
