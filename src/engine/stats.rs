//! The counters behind `INFO`.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::acl::Reason;
use super::command::CommandId;
use super::observe::{Histogram, SlowTotals};
use super::{Error, Traffic};
use crate::resp::Reply;
use crate::sys::{Ticks, UnixMillis};

#[derive(Clone, Debug, Default)]
pub struct CommandStats {
    pub calls: u64,
    pub time: Ticks,
    pub durations: Histogram,
    /// Refused before they ran.
    pub rejected: u64,
    pub failed: u64,
    pub slow: SlowTotals,
}

impl CommandStats {
    #[inline(always)]
    pub(super) fn count_call(&mut self, elapsed: Ticks, tracks_latency: bool) {
        self.calls += 1;
        self.time += elapsed;
        if tracks_latency {
            self.durations.record(elapsed);
        }
    }
}

/// How many requests have arrived together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pipelines {
    pub batches: u64,
    pub requests: u64,
}

/// The turns of the event loop, from the end of its wait to the end of its chores.
#[derive(Debug, Default)]
pub struct Cycles {
    pub count: u64,
    pub with_requests: u64,
    pub time: Ticks,
    pub longest: Ticks,
    started: Option<Ticks>,
    has_requests: bool,
}

impl Cycles {
    /// The turns that a long command gives to others are part of its own.
    pub(super) fn begin(&mut self, now: Ticks) {
        self.started.get_or_insert(now);
    }

    pub(super) fn end(&mut self, now: Ticks) {
        let elapsed = now - self.started.take().unwrap_or(now);
        self.count += 1;
        self.with_requests += u64::from(std::mem::take(&mut self.has_requests));
        self.time += elapsed;
        self.longest = self.longest.max(elapsed);
    }
}

#[derive(Default)]
pub struct Stats {
    /// By command id.
    pub commands: Vec<CommandStats>,
    pub error_replies: u64,
    pub errors_by_code: BTreeMap<Box<[u8]>, u64>,
    pub connections_accepted: u64,
    pub connections_rejected: u64,
    pub input_limit_disconnections: u64,
    pub output_limit_disconnections: u64,
    pub evicted_clients: u64,
    pub evicted_scripts: u64,
    /// By reason.
    pub denials: [u64; Reason::COUNTED.len()],
    pub pipelines: Pipelines,
    pub cycles: Cycles,
    pub expiry_time: Ticks,
    /// The host's totals when counting began.
    pub traffic_baseline: Traffic,
    samples: VecDeque<(UnixMillis, Totals)>,
}

/// The counters whose rates are reported too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals<N = u64> {
    pub commands: N,
    pub bytes_in: N,
    pub bytes_out: N,
    pub cycles: N,
    pub cycle_ticks: N,
}

impl Stats {
    /// Scripts can invent codes without end.
    const ERROR_CODES_MAX: usize = 128;
    /// And codes of any length.
    const ERROR_CODE_BYTES_MAX: usize = 30;
    const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
    const SAMPLES: usize = 16;

    pub fn new(commands: usize, traffic_baseline: Traffic) -> Self {
        Self { commands: vec![CommandStats::default(); commands], traffic_baseline, ..Self::default() }
    }

    pub fn commands_processed(&self) -> u64 {
        self.commands.iter().map(|stats| stats.calls).sum()
    }

    #[inline]
    pub(super) fn count_batch(&mut self, of_client: &mut Pipelines, requests: usize) {
        for pipelines in [&mut self.pipelines, of_client] {
            pipelines.batches += u64::from(requests > 0);
            pipelines.requests += requests as u64;
        }
        self.cycles.has_requests |= requests > 0;
    }

    /// As `report_error`, for a request that has not run.
    #[cold]
    pub fn report_refusal(&mut self, command: Option<CommandId>, error: &Error, reply: &mut Reply) {
        command.into_iter().for_each(|id| self.commands[id.index()].rejected += 1);
        self.report_error(error, reply);
    }

    /// Writes an error reply and counts it.
    #[cold]
    pub fn report_error(&mut self, error: &Error, reply: &mut Reply) {
        reply.error(error.text());
        self.error_replies += 1;
        let is_code = |word: &&[u8]| word.len() <= Self::ERROR_CODE_BYTES_MAX && *word != error.text();
        let code = Some(error.code()).filter(is_code).unwrap_or(b"ERR");
        if let Some(count) = self.errors_by_code.get_mut(code) {
            *count += 1;
        } else if self.errors_by_code.len() < Self::ERROR_CODES_MAX {
            self.errors_by_code.insert(code.into(), 1);
        }
    }

    /// Per second, over the last second and a half.
    pub fn rates(&self, now: UnixMillis, traffic: Traffic) -> Totals<f64> {
        let window = Self::SAMPLE_INTERVAL * Self::SAMPLES as u32;
        let Some((_, before)) = self.samples.iter().find(|(time, _)| now.since(*time) <= window) else {
            return Totals::default();
        };
        let (after, rate) = (self.totals(traffic), |count: u64| count as f64 / window.as_secs_f64());
        Totals {
            commands: rate(after.commands - before.commands),
            bytes_in: rate(after.bytes_in - before.bytes_in),
            bytes_out: rate(after.bytes_out - before.bytes_out),
            cycles: rate(after.cycles - before.cycles),
            cycle_ticks: rate(after.cycle_ticks - before.cycle_ticks),
        }
    }

    /// Samples are taken when the server is awake anyway: while it sleeps, nothing is counted.
    pub(super) fn sample(&mut self, now: UnixMillis, traffic: impl FnOnce() -> Traffic) {
        if self
            .samples
            .back()
            .is_some_and(|&(time, _)| time <= now && now.since(time) < Self::SAMPLE_INTERVAL)
        {
            return;
        }
        if self.samples.len() > Self::SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back((now, self.totals(traffic())));
    }

    fn totals(&self, traffic: Traffic) -> Totals {
        Totals {
            commands: self.commands_processed(),
            bytes_in: traffic.bytes_in,
            bytes_out: traffic.bytes_out,
            cycles: self.cycles.count,
            cycle_ticks: self.cycles.time.0,
        }
    }
}
