//! Which CPUs a thread may use, and how soon the kernel picks a process when memory runs out. Only Linux has these.

use std::cell::RefCell;
use std::{fs, io};

use rustix::process::Pid;

thread_local! {
    static WORKERS_CPUS: RefCell<Option<CpuList>> = const { RefCell::new(None) };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuList(Vec<usize>);

impl CpuList {
    const CPUS_MAX: usize = 1024;

    /// As `taskset` has it: `0,2-3,8-15:2` is 0, 2, 3, and every second one from 8 to 15.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.trim().parse().ok().filter(|&number| number < Self::CPUS_MAX);
        let mut cpus = Vec::new();
        for part in text.split(',') {
            let (range, step) = part.split_once(':').unwrap_or((part, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let range = Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())?;
            cpus.extend(range.step_by(number(step).filter(|&step| step > 0)?));
        }
        Some(Self(cpus))
    }

    /// Confines a thread, or else this one, and the threads that it starts from now on.
    #[cfg(target_os = "linux")]
    pub fn confine(&self, thread: Option<Pid>) -> io::Result<()> {
        let mut set = rustix::thread::CpuSet::new();
        self.0.iter().for_each(|&cpu| set.set(cpu));
        Ok(rustix::thread::sched_setaffinity(thread, &set)?)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn confine(&self, _: Option<Pid>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Keeps these for each [`Worker`](super::Worker) that this thread starts.
    pub fn reserve_for_workers(self) {
        WORKERS_CPUS.set(Some(self));
    }

    pub(super) fn for_workers() -> Option<Self> {
        WORKERS_CPUS.with_borrow(Clone::clone)
    }
}

pub fn oom_score_adjustment() -> io::Result<i32> {
    fs::read_to_string("/proc/self/oom_score_adj")?.trim().parse().map_err(io::Error::other)
}

/// Lowering it takes privileges.
pub fn set_oom_score_adjustment(process: Pid, adjustment: i32) -> io::Result<()> {
    fs::write(
        format!("/proc/{}/oom_score_adj", process.as_raw_pid()),
        adjustment.clamp(-1000, 1000).to_string(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_cpus() {
        assert_eq!(CpuList::parse("0,2-3,8-13:2"), Some(CpuList(vec![0, 2, 3, 8, 10, 12])));
        for text in ["", "a", "1,", "3-2", "1-4:0", "1024", "-1"] {
            assert_eq!(CpuList::parse(text), None, "{text}");
        }
    }
}
