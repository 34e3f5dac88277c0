//! Doing a job in a forked child, on a frozen copy of the process's memory.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

/// What a child tells its parent, in a page that they share.
pub struct ChildReport {
    pub items_done: AtomicU64,
    pub copied_bytes: AtomicU64,
    error_number: AtomicI32,
}

/// Dropping it kills the child, if that is still running.
pub struct Child {
    pid: Option<Pid>,
    report: NonNull<ChildReport>,
}

// SAFETY: the report is made of atomics, in a mapping that this value owns.
unsafe impl Send for Child {}

impl Child {
    /// Forks, and runs `job` in the child with every descriptor closed but `output`.
    ///
    /// Only this thread exists there, so `job` must take no lock that another might have held.
    /// The allocator looks after its own.
    pub fn spawn(output: BorrowedFd, job: impl FnOnce(&ChildReport) -> io::Result<()>) -> io::Result<Self> {
        let (access, sharing) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs nothing, and its zeros are a valid report.
        let page = unsafe { libc::mmap(ptr::null_mut(), size_of::<ChildReport>(), access, sharing, -1, 0) };
        let report = NonNull::new(page.cast())
            .filter(|_| page != libc::MAP_FAILED)
            .ok_or_else(io::Error::last_os_error)?;
        let (mut child, parent) = (Self { pid: None, report }, rustix::process::getpid());
        // SAFETY: the child runs only `job`, and never returns into code that the parent owns.
        match unsafe { libc::fork() } {
            ..0 => return Err(io::Error::last_os_error()),
            0 => run_in_child(parent, output, child.report(), job),
            pid => child.pid = Pid::from_raw(pid),
        }
        Ok(child)
    }

    pub fn pid(&self) -> i32 {
        Pid::as_raw(self.pid)
    }

    pub fn report(&self) -> &ChildReport {
        // SAFETY: the mapping lasts as long as `self`.
        unsafe { self.report.as_ref() }
    }

    /// How the job went, once it is over.
    pub fn outcome(&mut self) -> Option<io::Result<()>> {
        let waited = waitpid(Some(self.pid?), WaitOptions::NOHANG).transpose()?;
        self.pid = None;
        Some(match (waited, self.report().error_number.load(Ordering::Acquire)) {
            (Err(error), _) => Err(error.into()),
            (Ok((_, status)), _) if status.exit_status() == Some(0) => Ok(()),
            (_, number @ 1..) => Err(io::Error::from_raw_os_error(number)),
            (Ok((_, status)), _) => Err(io::Error::other(match status.terminating_signal() {
                Some(signal) => format!("terminated by signal {signal}"),
                None => "the child process failed".into(),
            })),
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(pid) = self.pid {
            _ = kill_process(pid, Signal::KILL);
            _ = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
        }
        // SAFETY: this is the mapping that `spawn` made, and no borrow of it outlives `self`.
        unsafe { libc::munmap(self.report.as_ptr().cast(), size_of::<ChildReport>()) };
    }
}

fn run_in_child(
    parent: Pid,
    output: BorrowedFd,
    report: &ChildReport,
    job: impl FnOnce(&ChildReport) -> io::Result<()>,
) -> ! {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    // SAFETY: the parent's handlers would write to a descriptor that is about to close. The values
    // that own the closed descriptors are never used or dropped here.
    unsafe {
        libc::signal(libc::SIGTERM, libc::SIG_DFL);
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        close_all_but(output.as_raw_fd());
    }
    let has_parent = rustix::process::getppid() == Some(parent);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| has_parent.then(|| job(report))));
    if let Ok(Some(Err(error))) = &outcome {
        report.error_number.store(error.raw_os_error().unwrap_or(0), Ordering::Release);
    }
    // SAFETY: leaving this way runs none of the parent's destructors or exit handlers.
    unsafe { libc::_exit(i32::from(!matches!(outcome, Ok(Some(Ok(())))))) }
}

/// An inherited socket would keep its connection open, and an inherited lock would stay held.
///
/// # Safety
/// Nothing uses the closed descriptors again.
unsafe fn close_all_but(kept: i32) {
    const FIRST: i32 = libc::STDERR_FILENO + 1;
    #[cfg(target_os = "linux")]
    // SAFETY: by the caller's promise.
    if unsafe {
        (kept <= FIRST || libc::syscall(libc::SYS_close_range, FIRST, kept - 1, 0) == 0)
            && libc::syscall(libc::SYS_close_range, FIRST.max(kept + 1), u32::MAX, 0) == 0
    } {
        return;
    }
    let limit = i32::try_from(super::raise_open_files_limit(0)).unwrap_or(1 << 20);
    for descriptor in (FIRST..limit).filter(|&descriptor| descriptor != kept) {
        // SAFETY: by the caller's promise.
        unsafe { libc::close(descriptor) };
    }
}

/// In a child, the memory that is no longer shared with its parent. `None` without `/proc`.
pub fn unshared_bytes() -> Option<u64> {
    let summary = std::fs::read_to_string("/proc/self/smaps_rollup").ok()?;
    let kilobytes = summary.lines().find_map(|line| line.strip_prefix("Private_Dirty:"))?;
    Some(kilobytes.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
