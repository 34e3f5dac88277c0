//! The machine: one core for the servers, another for their clients, and what /proc knows of a process.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;
use std::time::Duration;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::Result;
use crate::support::Program;

/// Enough for the most connections that a workload opens.
const OPEN_FILES: usize = 20_000;

pub struct Host {
    server_core: usize,
    client_core: usize,
    load_generator: Program,
}

impl Host {
    /// Moves this thread, and so the programs that it starts, to the clients' core.
    pub fn claim() -> Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
        let [server_core, .., client_core] = cores[..] else {
            return Err("the benchmark needs two cores".into());
        };
        move_to(client_core)?;
        kermes::sys::raise_open_files_limit(OPEN_FILES);
        Ok(Self { server_core, client_core, load_generator: Program::named_by("REDIS_BENCHMARK") })
    }

    /// A process that `start` creates inherits the servers' core, from its first instruction on.
    pub fn on_server_core<T>(&self, start: impl FnOnce() -> T) -> Result<T> {
        move_to(self.server_core)?;
        let started = start();
        move_to(self.client_core)?;
        Ok(started)
    }

    /// One that starts servers on the clients' core.
    pub fn with_shared_core(&self) -> Self {
        Self { server_core: self.client_core, load_generator: self.load_generator.clone(), ..*self }
    }

    /// Moves a server's other threads to the clients' core.
    pub fn leave_main_thread_alone(&self, process: Pid) -> Result<()> {
        let mut others = threads(process)?.into_iter().filter(|&thread| thread != process);
        others.try_for_each(|thread| move_thread(Some(thread), self.client_core))
    }

    pub fn redis_benchmark(&self) -> Command {
        Command::new(&self.load_generator.0)
    }
}

fn move_to(core: usize) -> Result<()> {
    move_thread(None, core)
}

fn move_thread(thread: Option<Pid>, core: usize) -> Result<()> {
    let mut cores = CpuSet::new();
    cores.set(core);
    Ok(sched_setaffinity(thread, &cores)?)
}

fn threads(process: Pid) -> Result<Vec<Pid>> {
    let id = |name: &OsStr| Pid::from_raw(name.to_str()?.parse().ok()?);
    let entries = fs::read_dir(format!("/proc/{}/task", process.as_raw_pid()))?;
    entries.map(|entry| Ok(id(&entry?.file_name()).ok_or("a thread has no id")?)).collect()
}

/// User and system time of all live threads, from the scheduler's nanosecond counters.
pub fn cpu_time(process: Pid) -> Result<Duration> {
    threads(process)?.into_iter().map(|thread| thread_cpu_time(process, thread)).sum()
}

pub fn thread_cpu_time(process: Pid, thread: Pid) -> Result<Duration> {
    let path = format!("/proc/{}/task/{}/schedstat", process.as_raw_pid(), thread.as_raw_pid());
    Ok(Duration::from_nanos(fs::read_to_string(path)?.split(' ').next().unwrap_or_default().parse()?))
}

/// From the page tables, since the counters in /proc/PID/status lag.
pub fn resident_bytes(process: Pid) -> Result<f64> {
    let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", process.as_raw_pid()))?;
    let kibibytes = rollup.split_whitespace().skip_while(|&word| word != "Rss:").nth(1);
    Ok(kibibytes.ok_or("smaps_rollup has no Rss")?.parse::<f64>()? * 1024.0)
}
