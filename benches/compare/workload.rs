//! The shape of a row in the table of workloads.

use std::ptr;

use kermes::resp::Protocol;

use crate::measure::Measure;

pub struct Group {
    pub name: &'static str,
    pub workloads: Vec<Workload>,
    /// The least geometric mean of the workloads' ratios.
    pub mean_target: Option<f64>,
}

pub struct Workload {
    pub name: &'static str,
    pub measure: Measure,
    pub target: Target,
    pub setup: Setup,
    pub needs_new_server: bool,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times better than the better peer.
    Ratio(f64),
    /// At most this much, in the measure's unit.
    AtMost(f64),
    /// None: the row shows the machine's own noise, for those after it.
    Baseline,
    /// At most this much above Kermes's figure in that row.
    AboveBaseline(f64),
}

/// How a server is started and what it holds before a measurement.
#[derive(Clone, Copy, PartialEq)]
pub struct Setup {
    pub settings: &'static [&'static str],
    pub transport: Transport,
    pub dataset: Option<&'static Dataset>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Tcp,
    Unix,
    /// For redis-benchmark's connections only.
    Tls,
}

/// Makes the command for element number `n`, with spaces between its arguments.
pub type Writer = fn(n: usize) -> String;

/// How many commands load it, and their text.
pub struct Dataset(pub usize, pub Writer);

impl PartialEq for Dataset {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

/// One run of redis-benchmark.
pub struct Traffic {
    /// `__rand_int__` stands for twelve digits of a random number below `keyspace`.
    pub command: String,
    pub requests: usize,
    pub pipeline: usize,
    pub clients: usize,
    pub keyspace: usize,
    pub protocol: Protocol,
    /// What each of the connections that only listen has subscribed with.
    pub subscribers: Vec<String>,
}

impl Group {
    /// Keeps the workloads whose `group/name` is chosen. A mean over only some would mislead.
    pub fn keep(&mut self, is_chosen: impl Fn(&str) -> bool) {
        let all = self.workloads.len();
        self.workloads.retain(|workload| is_chosen(&format!("{}/{}", self.name, workload.name)));
        self.mean_target.take_if(|_| self.workloads.len() < all);
    }
}

impl Workload {
    pub fn new(name: &'static str, measure: Measure, target: Target) -> Self {
        let setup = Setup { settings: &[], transport: Transport::Tcp, dataset: None };
        Self { name, needs_new_server: measure.needs_new_server(), measure, target, setup }
    }

    pub fn on(mut self, dataset: &'static Dataset) -> Self {
        self.setup.dataset = Some(dataset);
        self
    }

    pub fn with(mut self, settings: &'static [&'static str]) -> Self {
        self.setup.settings = settings;
        self
    }

    pub fn over(mut self, transport: Transport) -> Self {
        self.setup.transport = transport;
        self
    }

    /// For a workload that grows or drains its data: each round starts again from the set-up.
    pub fn afresh(self) -> Self {
        Self { needs_new_server: true, ..self }
    }

    /// An example of each command that the workload sends.
    pub fn commands(&self) -> Vec<String> {
        let loading = self.setup.dataset.map(|Dataset(_, writer)| writer(0));
        loading.into_iter().chain(self.measure.command()).collect()
    }
}

impl Traffic {
    pub fn new(requests: usize, command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            requests,
            pipeline: 128,
            clients: 50,
            keyspace: 1_000_000,
            protocol: Protocol::Resp2,
            subscribers: Vec::new(),
        }
    }

    pub fn pipeline(self, pipeline: usize) -> Self {
        Self { pipeline, ..self }
    }

    pub fn clients(self, clients: usize) -> Self {
        Self { clients, ..self }
    }

    pub fn subscribers(self, subscribers: Vec<String>) -> Self {
        Self { subscribers, ..self }
    }

    pub fn in_resp3(self) -> Self {
        Self { protocol: Protocol::Resp3, ..self }
    }

    pub fn keyspace(self, keyspace: usize) -> Self {
        Self { keyspace, ..self }
    }
}
