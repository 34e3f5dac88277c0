//! The library's server, which starts within this process. No peer has one.

use std::net::Ipv4Addr;
use std::time::Instant;

use crate::Result;
use crate::measure::Measure;
use crate::support::Client;
use crate::workload::{Target, Workload};

const SERVERS: u32 = 1000;

pub fn workloads() -> Vec<Workload> {
    vec![Workload::new("Start, PING and stop", Measure::Embedded, Target::AtMost(1.0))]
}

/// The mean over many, in milliseconds.
pub fn lifetime() -> Result<f64> {
    let started = Instant::now();
    for _ in 0..SERVERS {
        let server = kermes::Server::start()?;
        assert_eq!(Client::tcp((Ipv4Addr::LOCALHOST, server.port()).into())?.call(&["PING"]), "+PONG\r\n");
    }
    Ok(started.elapsed().as_secs_f64() * 1e3 / f64::from(SERVERS))
}
