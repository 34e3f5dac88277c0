//! The settings that tell the kernel where the server's threads run, and whom to kill first.

use std::io;

use rustix::process::{Pid, getpid};

use crate::config::{Config, OomScoreMode};
use crate::log::Log;
use crate::sys::{self, CpuList};

/// In the order of `oom-score-adj-values`.
#[derive(Clone, Copy)]
enum Role {
    Primary,
    Replica,
    Child,
}

#[derive(Default)]
pub struct OomScore {
    /// What it was before the server changed it.
    original: Option<i32>,
    current: Option<i32>,
}

impl OomScore {
    /// It writes only when the settings ask for something new.
    #[inline]
    pub fn follow(&mut self, config: &Config) -> io::Result<()> {
        if config.oom_score_adj == OomScoreMode::No && self.original.is_none() {
            Ok(())
        } else {
            self.adjust(config)
        }
    }

    fn adjust(&mut self, config: &Config) -> io::Result<()> {
        let original = self.original.map_or_else(sys::oom_score_adjustment, Ok)?;
        let wanted =
            score(if config.replicaof.is_some() { Role::Replica } else { Role::Primary }, original, config);
        self.original = wanted.and(Some(original));
        if std::mem::replace(&mut self.current, wanted) == wanted {
            return Ok(());
        }
        sys::set_oom_score_adjustment(getpid(), wanted.unwrap_or(original))
    }

    pub fn place_child(&self, child: Pid, cpus: Option<&str>, config: &Config) -> io::Result<()> {
        let score = self.original.and_then(|original| score(Role::Child, original, config));
        score.map(|score| sys::set_oom_score_adjustment(child, score)).transpose()?;
        cpus.and_then(CpuList::parse).map_or(Ok(()), |cpus| cpus.confine(Some(child)))
    }
}

fn score(role: Role, original: i32, config: &Config) -> Option<i32> {
    let value = config.oom_score_adj_values[role as usize].into();
    match config.oom_score_adj {
        OomScoreMode::No => None,
        OomScoreMode::Relative => Some(original + value),
        OomScoreMode::Absolute => Some(value),
    }
}

/// For the command thread, before it starts any other.
pub fn choose_cpus(config: &Config, log: &Log) {
    let [server, workers] =
        [&config.server_cpulist, &config.bio_cpulist].map(|text| CpuList::parse(text.as_ref()?));
    if let Some(Err(error)) = server.map(|cpus| cpus.confine(None)) {
        log.warning(format_args!("server-cpulist is not in effect: {error}"));
    }
    workers.into_iter().for_each(CpuList::reserve_for_workers);
}
