//! Threads besides the command thread.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

type Job = Box<dyn FnOnce() + Send>;

/// Starts a thread that leaves the count of allocated bytes exact when it ends.
pub fn spawn(name: impl Into<String>, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(|| {
        work();
        super::ledger::settle_each_change();
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Normal,
    /// Where it shares a core with the command thread, it gives way.
    Low,
    /// The same; and where there is no other core, it runs only while the command thread sleeps.
    /// That is for work which cannot be cut into short steps, and which may as well never be done.
    Spare,
}

impl Urgency {
    /// Only on Linux does a thread have a priority of its own.
    #[cfg(target_os = "linux")]
    fn apply(self) {
        if self != Self::Normal {
            _ = rustix::process::nice(15);
        }
        // However nice it is, a thread may keep its core until the next tick.
        if self == Self::Spare && thread::available_parallelism().is_ok_and(|cores| cores.get() == 1) {
            // SAFETY: the parameters are plain numbers, for which this policy wants zeros.
            unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) };
        }
    }
}

/// A thread that does jobs in the order given, and starts only when it gets the first.
/// Dropping it waits for the jobs that are left.
pub struct Worker {
    name: &'static str,
    urgency: Urgency,
    thread: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl Worker {
    pub fn new(name: &'static str, urgency: Urgency) -> Self {
        Self { name, urgency, thread: None }
    }

    /// If no thread can be had, the job is done on the spot.
    pub fn run(&mut self, job: impl FnOnce() + Send + 'static) {
        if self.thread.is_none() {
            self.thread = self.start();
        }
        match &self.thread {
            Some((jobs, _)) => jobs.send(Box::new(job)).expect("a background job has panicked"),
            None => job(),
        }
    }

    fn start(&self) -> Option<(Sender<Job>, JoinHandle<()>)> {
        let ((sender, jobs), urgency) = (mpsc::channel::<Job>(), self.urgency);
        let cpus = super::CpuList::for_workers();
        let thread = spawn(self.name, move || {
            #[cfg(target_os = "linux")]
            urgency.apply();
            // On a machine that lacks those CPUs, it stays where it is.
            _ = cpus.map(|cpus| cpus.confine(None));
            for job in jobs {
                job();
                super::settle_heap_balance();
            }
        });
        Some((sender, thread.ok()?))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.thread.take() {
            drop(jobs);
            // A panic there has been reported already.
            _ = thread.join();
        }
    }
}
