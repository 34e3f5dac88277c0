//! `metrics-port`: the figures of `INFO`, for Prometheus.
//!
//! A thread of its own speaks HTTP. For each scrape it rings a bell, and the command thread hands
//! it the text of `INFO`. So a scrape costs the loop one `INFO`, however slow the scraper is.

mod exposition;
mod http;
mod names;

use std::io::{Read, Write};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use mio::net::UnixStream;
use mio::{Interest, Poll, Registry};

use super::listeners::listen_on_each;
use super::{Source, StartError};
use crate::config::Config;

pub struct Metrics {
    bell: UnixStream,
    answers: Sender<String>,
    /// Last, since the thread ends only once the others are dropped.
    _thread: Joined,
}

/// Waits for its thread, so that the port is free as soon as the server has stopped.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

impl Metrics {
    /// `None` if the settings turn it off.
    pub fn start(config: &Config, registry: &Registry) -> Result<Option<Self>, StartError> {
        if config.metrics_port == 0 {
            return Ok(None);
        }
        let (poll, (mut bell, mut rope)) = (Poll::new()?, UnixStream::pair()?);
        let listeners = listen_on_each(&config.metrics_bind, config.metrics_port, config, poll.registry())?;
        registry.register(&mut bell, Source::Scrape.into(), Interest::READABLE)?;
        poll.registry().register(&mut rope, Source::Signal.into(), Interest::READABLE)?;
        let (answers, answered) = mpsc::channel::<String>();
        let page = move || {
            rope.write_all(b"?").ok()?;
            answered.recv().ok().map(|info| exposition::from_info(&info))
        };
        let thread =
            thread::Builder::new().name("metrics".into()).spawn(|| http::serve(poll, listeners, page))?;
        Ok(Some(Self { bell, answers, _thread: Joined(Some(thread)) }))
    }

    /// Whether the thread is waiting for an answer.
    pub fn has_rung(&mut self) -> bool {
        matches!(self.bell.read(&mut [0; 2]), Ok(1))
    }

    pub fn answer(&self, info: String) {
        _ = self.answers.send(info);
    }
}
