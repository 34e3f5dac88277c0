//! The latency monitor: for each kind of work, the seconds in which it held up the clients for long.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::sys::UnixMillis;

const SAMPLES_MAX: usize = 160;

#[derive(Default)]
pub struct Spikes {
    pub by_event: BTreeMap<&'static str, Series>,
}

#[derive(Default)]
pub struct Series {
    /// Oldest first, and never empty.
    pub samples: VecDeque<Sample>,
    /// Among all samples, even those that have been dropped.
    pub worst_millis: u64,
}

/// The worst spike of one second.
#[derive(Clone, Copy)]
pub struct Sample {
    pub unix_seconds: i64,
    pub millis: u64,
}

impl Spikes {
    pub(super) fn add(&mut self, event: &'static str, duration: Duration, now: UnixMillis) {
        let (series, unix_seconds, millis) =
            (self.by_event.entry(event).or_default(), now.0 / 1000, duration.as_millis() as u64);
        series.worst_millis = series.worst_millis.max(millis);
        match series.samples.back_mut() {
            Some(last) if last.unix_seconds == unix_seconds => last.millis = last.millis.max(millis),
            _ => series.samples.push_back(Sample { unix_seconds, millis }),
        }
        if series.samples.len() > SAMPLES_MAX {
            series.samples.pop_front();
        }
    }
}
