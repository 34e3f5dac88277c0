//! The background job: a forked child that writes a snapshot, or a new base for the log.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::dump::{Dump, Format};
use super::files::Draft;
use super::{Durable, Persistence, log, snapshot};
use crate::engine::Context;
use crate::keyspace::Keyspace;
use crate::sys::{self, Child, ChildReport, UnixMillis};

const CHECK_MILLIS: i64 = 5;
const KEYS_PER_TIME_CHECK: u64 = 1024;
const WEIGHING_PAUSE_MIN: Duration = Duration::from_millis(500);
/// Weighing visits every page, so a large child rests this many times as long as it took.
const WEIGHING_REST_FACTOR: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    Snapshot,
    Rewrite,
}

/// Where a job's work is done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In a child, if the host allows forking.
    Background,
    Foreground,
}

pub struct Job {
    kind: JobKind,
    /// Before the draft, so that it is killed before its file is deleted.
    child: Child,
    purpose: Purpose,
    started: Instant,
    keys: usize,
}

enum Purpose {
    Keeping(Product),
    /// Another server gets it.
    Transfer,
}

/// What a job has written.
pub struct Product {
    pub draft: Draft,
    pub format: Format,
    /// The count of changes that it includes.
    pub dirty: u64,
}

#[derive(Default)]
pub struct JobStats {
    pub forks: u64,
    pub latest_fork: Duration,
    /// By kind.
    pub last_duration: [Option<Duration>; 2],
    pub last_copied_bytes: [u64; 2],
}

impl Persistence {
    pub fn job_kind(&self) -> Option<JobKind> {
        self.job.as_ref().map(|job| job.kind)
    }

    pub(super) fn is_transferring(&self) -> bool {
        self.job.as_ref().is_some_and(|job| matches!(job.purpose, Purpose::Transfer))
    }

    /// How long the job has run, if it is of this kind.
    pub fn job_age(&self, kind: JobKind) -> Option<Duration> {
        self.job.as_ref().filter(|job| job.kind == kind).map(|job| job.started.elapsed())
    }

    /// The memory that the child no longer shares, when it last looked.
    pub fn job_copied_bytes(&self) -> u64 {
        self.job.as_ref().map_or(0, |job| job.child.report().copied_bytes.load(Ordering::Relaxed))
    }

    /// The keys that the job has written, and all that it has to.
    pub fn job_progress(&self) -> (u64, usize) {
        self.job
            .as_ref()
            .map_or((0, 0), |job| (job.child.report().items_done.load(Ordering::Relaxed), job.keys))
    }
}

/// Starts writing `draft`. Whenever and however that ends, the `finish` of the job's kind is called.
pub fn start<S: Durable>(
    context: &mut Context<S>,
    kind: JobKind,
    draft: io::Result<Draft>,
    place: Place,
) -> io::Result<()> {
    let mut dump = Dump::new(context, kind);
    if (kind, place) == (JobKind::Rewrite, Place::Foreground) {
        // Tests slow a child down to watch it. This would only stop the server.
        dump.key_delay = Duration::ZERO;
    }
    let product = match draft {
        Ok(draft) => Product { draft, format: dump.format, dirty: context.db.journal.dirty() },
        Err(error) => return finish(context, kind, Err(error)),
    };
    let file = &product.draft.file;
    if place == Place::Foreground || !context.host.may_fork() {
        let saved = dump.save(context.db, file, &mut || {});
        return finish(context, kind, saved.map(|()| product));
    }
    let job = match fork(context, kind, file, |keyspace, on_key| dump.save(keyspace, file, on_key)) {
        Ok(job) => job,
        Err(error) => return finish(context, kind, Err(error)),
    };
    let what = if kind == JobKind::Snapshot { "saving" } else { "append only file rewriting" };
    context.core.log.notice(format_args!("Background {what} started by pid {}", job.pid()));
    context.services.persistence().job = Some(Job { purpose: Purpose::Keeping(product), ..job });
    Ok(())
}

/// Has a child `write` to `output`, for a transfer unless the caller says otherwise.
pub fn fork<S: Durable>(
    context: &mut Context<S>,
    kind: JobKind,
    output: &File,
    write: impl FnOnce(&Keyspace, &mut dyn FnMut()) -> io::Result<()>,
) -> io::Result<Job> {
    let started = Instant::now();
    let child = Child::spawn(output.as_fd(), |report| report_on(report, |on_key| write(context.db, on_key)))?;
    let (stats, core) = (&mut context.services.persistence().job_stats, &mut *context.core);
    (stats.forks, stats.latest_fork) = (stats.forks + 1, started.elapsed());
    core.note_latency("fork", stats.latest_fork, context.db.now());
    let cpus =
        if kind == JobKind::Rewrite { &core.config.aof_rewrite_cpulist } else { &core.config.bgsave_cpulist };
    let pid = rustix::process::Pid::from_raw(child.pid()).expect("a child has one");
    if let Err(error) = context.host.place_child(pid, cpus.as_deref(), &core.config) {
        core.log.warning(format_args!("Could not set the child's CPUs or out-of-memory score: {error}"));
    }
    Ok(Job { kind, child, purpose: Purpose::Transfer, started, keys: context.db.key_count() })
}

/// In the child, keeps the parent told of the keys that `work` has done and the memory that has been copied.
fn report_on(report: &ChildReport, work: impl FnOnce(&mut dyn FnMut()) -> io::Result<()>) -> io::Result<()> {
    let weigh = || report.copied_bytes.store(sys::unshared_bytes().unwrap_or(0), Ordering::Relaxed);
    let (mut keys, mut next_weighing) = (0, Instant::now() + WEIGHING_PAUSE_MIN);
    work(&mut || {
        keys += 1;
        report.items_done.store(keys, Ordering::Relaxed);
        if keys % KEYS_PER_TIME_CHECK == 0
            && let started = Instant::now()
            && started >= next_weighing
        {
            weigh();
            next_weighing = started + WEIGHING_PAUSE_MIN.max(started.elapsed() * WEIGHING_REST_FACTOR);
        }
    })?;
    weigh();
    Ok(())
}

impl Job {
    pub fn pid(&self) -> i32 {
        self.child.pid()
    }
}

/// Finishes the job if its child has.
pub fn reap<S: Durable>(context: &mut Context<S>) {
    let persistence = context.services.persistence();
    let Some(outcome) = persistence.job.as_mut().and_then(|job| job.child.outcome()) else { return };
    let Job { kind, child, purpose, started, .. } = persistence.job.take().expect("it has just ended");
    persistence.job_stats.last_duration[kind as usize] = Some(started.elapsed());
    persistence.job_stats.last_copied_bytes[kind as usize] =
        child.report().copied_bytes.load(Ordering::Relaxed);
    // Writes have split the huge pages that were shared, and the next fork would pay for that.
    #[cfg(target_os = "linux")]
    persistence.janitor.run(sys::restore_huge_pages);
    let Purpose::Keeping(product) = purpose else { return persistence.transfer_outcome = Some(outcome) };
    if finish(context, kind, outcome.map(|()| product)).is_ok() && kind == JobKind::Snapshot {
        context.core.log.notice("Background saving terminated with success");
    }
}

pub fn next_check<S: Durable>(context: &mut Context<S>) -> UnixMillis {
    if context.services.persistence().job.is_some() {
        context.db.now().plus_millis(CHECK_MILLIS)
    } else {
        UnixMillis::NEVER
    }
}

/// Kills the child if its job is of this kind. That does not count as a failure.
pub fn abandon_job<S: Durable>(context: &mut Context<S>, kind: JobKind) {
    let persistence = context.services.persistence();
    if let Some(job) = persistence.job.take_if(|job| job.kind == kind) {
        let file = if kind == JobKind::Rewrite { "AOF" } else { "RDB" };
        context.core.log.notice(format_args!("Killing running {file} child: {}", job.child.pid()));
        if kind == JobKind::Rewrite {
            persistence.log.note_abandoned_rewrite();
        }
        drop(job.child);
        match job.purpose {
            Purpose::Keeping(product) => product.draft.discard(&mut persistence.janitor),
            Purpose::Transfer => {
                persistence.transfer_outcome = Some(Err(io::Error::other("the child has been stopped")))
            }
        }
    }
}

fn finish<S: Durable>(
    context: &mut Context<S>,
    kind: JobKind,
    product: io::Result<Product>,
) -> io::Result<()> {
    let outcome = match kind {
        JobKind::Snapshot => snapshot::finish(context, product),
        JobKind::Rewrite => log::finish_rewrite(context, product),
    };
    super::update_refusal(context);
    outcome
}
