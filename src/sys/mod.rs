//! The machine: memory, the cycle counter and system calls. Nothing here knows of Redis.

#![allow(unsafe_code)]

mod address;
mod allocator;
mod copy;
mod daemon;
mod fork;
#[cfg(target_os = "linux")]
mod huge_pages;
mod ledger;
mod mover;
mod placement;
mod prefetch;
mod process;
mod socket;
mod time;
mod title;
mod worker;

pub use address::{Address, size_class};
pub use allocator::{
    Arena, HeapUsage, Jemalloc, allocator_figure, heap_report, heap_usage, purge_heap, purge_in_background,
};
pub use copy::{Short, append_framed, copy_bytes};
pub use daemon::{Daemon, ignore_hangups, send_datagram};
pub use fork::{Child, ChildReport, unshared_bytes};
#[cfg(target_os = "linux")]
pub use huge_pages::{PageKeeper, restore_huge_pages, use_huge_pages};
pub use ledger::{WriteOff, allocated_bytes, lasting_bytes, settle_heap_balance};
pub use mover::Mover;
pub use placement::{CpuList, oom_score_adjustment, set_oom_score_adjustment};
pub use prefetch::prefetch;
pub use process::{
    CpuTime, Whose, core_count, cpu_time, local_time, raise_open_files_limit, resident_bytes,
    start_writeback, system_memory_bytes,
};
pub use socket::{has_hung_up, receive};
pub use time::{Stopwatch, TickRate, Ticks, UnixMicros, UnixMillis};
pub use title::{make_room_for_title, set_title};
pub use worker::{Urgency, Worker, spawn};
