//! What an operator turns on: users, TLS and many connections.

use crate::Result;
use crate::measure::Measure::{Cpu, Steady};
use crate::measure::settled_bytes;
use crate::subject::Subject;
use crate::table::{GET, KEYS, LARGE_VALUES, SET};
use crate::workload::Target::Ratio;
use crate::workload::{Traffic, Transport, Workload};

const CONNECTIONS: usize = 10_000;
const RESTRICTED: &[&str] = &[
    "--user",
    "default",
    "on",
    "nopass",
    "+@all",
    "-@dangerous",
    "+info",
    "+config|get",
    "~cart:*",
    "~key:*",
];

pub fn workloads() -> Vec<Workload> {
    let row = |name, traffic, ratio| Workload::new(name, Cpu(traffic), Ratio(ratio));
    let over_tls = |name, traffic| row(name, traffic, 1.0).over(Transport::Tls);
    vec![
        row("GET as a restricted user", Traffic::new(1_200_000, GET), 2.0).on(&KEYS).with(RESTRICTED),
        over_tls("GET over TLS", Traffic::new(1_200_000, GET)).on(&KEYS),
        over_tls("SET over TLS", Traffic::new(800_000, SET)).on(&KEYS),
        over_tls("GET over TLS, no pipeline", Traffic::new(50_000, GET).pipeline(1)).on(&KEYS),
        over_tls("GET of 100 KB over TLS", Traffic::new(6000, GET).pipeline(1).keyspace(1000))
            .on(&LARGE_VALUES),
        Workload::new("10,000 idle connections", Steady("RSS bytes each", idle_connections), Ratio(2.0))
            .with(&["--maxclients", "10100"]),
    ]
}

/// Each has been used once.
fn idle_connections(subject: &mut Subject) -> Result<f64> {
    let before = settled_bytes(subject)?;
    let used = |_| {
        let mut client = subject.connect();
        client.call(&["PING"]);
        client
    };
    let _clients = Vec::from_iter((0..CONNECTIONS).map(used));
    // The peers shrink the buffers of clients that have been idle for a few seconds.
    std::thread::sleep(std::time::Duration::from_secs(12));
    Ok((settled_bytes(subject)? - before) / CONNECTIONS as f64)
}
