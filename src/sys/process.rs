//! Facts about this process, and its limits.

use std::mem::MaybeUninit;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::UnixMillis;

#[derive(Clone, Copy, Debug, Default)]
pub struct CpuTime {
    pub user: Duration,
    pub system: Duration,
}

#[derive(Clone, Copy)]
pub enum Whose {
    Process = libc::RUSAGE_SELF as isize,
    Children = libc::RUSAGE_CHILDREN as isize,
    #[cfg(target_os = "linux")]
    Thread = libc::RUSAGE_THREAD as isize,
}

pub fn cpu_time(whose: Whose) -> CpuTime {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is valid for one `rusage`, for which zeros are valid should the call fail.
    let usage = unsafe {
        libc::getrusage(whose as libc::c_int, usage.as_mut_ptr());
        usage.assume_init()
    };
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    CpuTime { user: duration(usage.ru_utime), system: duration(usage.ru_stime) }
}

/// `None` where there is no `/proc` to ask.
pub fn resident_bytes() -> Option<usize> {
    let pages: usize = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}

pub fn system_memory_bytes() -> usize {
    system_count(libc::_SC_PHYS_PAGES) * rustix::param::page_size()
}

/// All that the machine has online, whichever of them this process may run on.
pub fn core_count() -> usize {
    system_count(libc::_SC_NPROCESSORS_ONLN)
}

fn system_count(name: libc::c_int) -> usize {
    // SAFETY: `sysconf` takes any number and touches no memory of ours.
    usize::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0)
}

/// Raises the limit on open files as far towards `wanted` as is allowed, and returns the limit.
pub fn raise_open_files_limit(wanted: usize) -> usize {
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.unwrap_or(u64::MAX);
    let raised = limit.maximum.unwrap_or(u64::MAX).min(wanted as u64);
    let is_raised =
        raised > current && setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit }).is_ok();
    usize::try_from(if is_raised { raised } else { current }).unwrap_or(usize::MAX)
}

/// As in `02 Jan 2027 14:45:00.632`.
pub fn local_time(time: UnixMillis) -> String {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let seconds = (time.0 / 1000) as libc::time_t;
    let mut parts = MaybeUninit::<libc::tm>::zeroed();
    // SAFETY: both pointers are valid, and zeros are a valid `tm` should the call fail.
    let parts = unsafe {
        libc::localtime_r(&seconds, parts.as_mut_ptr());
        parts.assume_init()
    };
    let libc::tm { tm_mday: day, tm_hour: hour, tm_min: minute, tm_sec: second, .. } = parts;
    let (month, year) = (MONTHS[parts.tm_mon as usize], parts.tm_year + 1900);
    format!("{day:02} {month} {year} {hour:02}:{minute:02}:{second:02}.{:03}", time.0 % 1000)
}

/// Asks the kernel to start writing part of a file to the disk, and does not wait.
pub fn start_writeback(file: &std::fs::File, range: std::ops::Range<u64>) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call touches no memory of ours.
    unsafe {
        let (descriptor, len) = (std::os::fd::AsRawFd::as_raw_fd(file), range.end - range.start);
        libc::sync_file_range(
            descriptor,
            range.start.cast_signed(),
            len.cast_signed(),
            libc::SYNC_FILE_RANGE_WRITE,
        );
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, range);
}
