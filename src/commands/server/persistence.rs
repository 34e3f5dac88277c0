//! Saving, and rewriting the log.

use std::time::Duration;

use super::info::Report;
use crate::commands::prelude::*;
use crate::commands::support::tips;
use crate::engine::Conditions;
use crate::engine::command::Flag;
use crate::persistence::{self, JobKind, log, snapshot};

const SAVING: &[Flag] = &[Admin, NoScript, NoAsyncLoading];

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[
        Command::new("save", 1, save).flags(&[Admin, NoScript, NoAsyncLoading, NoMulti]).docs(
            "1.0.0",
            "",
            "Writes a snapshot, and serves nobody meanwhile.",
        ),
        Command::new("bgsave", -1, bgsave).flags(SAVING).docs(
            "1.0.0",
            "[SCHEDULE]",
            "Writes a snapshot in the background.",
        ),
        Command::new("bgrewriteaof", 1, bgrewriteaof).flags(SAVING).docs(
            "1.0.0",
            "",
            "Replaces the append-only log with a shorter one, in the background.",
        ),
        Command::new("lastsave", 1, lastsave)
            .flags(&[Loading, Stale, Fast])
            .acl(&[Category::Admin, Category::Dangerous])
            .tips(&[tips::VARYING_OUTPUT])
            .docs("1.0.0", "", "Returns the Unix time of the last snapshot."),
    ],
};

const FAILED: Error = Error::new("ERR");
const ALREADY_SAVING: Error = Error::new("ERR Background save already in progress");
const ALREADY_REWRITING: Error = Error::new("ERR Background append only file rewriting already in progress");
const OTHER_CHILD: Error = Error::new(
    "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE in order to \
     schedule a BGSAVE whenever possible.",
);
const REWRITE_FAILED: Error = Error::new(
    "ERR Can't execute an AOF background rewriting. Please check the server logs for more information.",
);

fn save(call: &mut Call) -> Outcome {
    if call.services.persistence.job_kind() == Some(JobKind::Snapshot) {
        return Err(ALREADY_SAVING);
    }
    snapshot::save(&mut call.nested().0).map_err(|_| FAILED)?;
    call.reply.ok();
    Ok(())
}

fn bgsave(call: &mut Call) -> Outcome {
    let may_wait = match call.args {
        [_] => false,
        [_, word] if word.eq_ignore_ascii_case(b"SCHEDULE") => true,
        _ => return Err(Error::SYNTAX),
    };
    // A snapshot taken within a transaction would hold half of it.
    match (call.services.persistence.job_kind(), call.core.is_mid_command()) {
        (Some(JobKind::Snapshot), _) => return Err(ALREADY_SAVING),
        (Some(_), false) if !may_wait => return Err(OTHER_CHILD),
        (None, false) => {
            snapshot::save_in_background(&mut call.nested().0).map_err(|_| FAILED)?;
            call.reply.status("Background saving started");
        }
        _ => {
            call.services.persistence.snapshots.is_scheduled = true;
            call.reply.status("Background saving scheduled");
        }
    }
    Ok(())
}

fn bgrewriteaof(call: &mut Call) -> Outcome {
    match (call.services.persistence.job_kind(), call.core.is_mid_command()) {
        (Some(JobKind::Rewrite), _) => return Err(ALREADY_REWRITING),
        (None, false) => {
            log::rewrite_in_background(&mut call.nested().0).map_err(|_| REWRITE_FAILED)?;
            call.reply.status("Background append only file rewriting started");
        }
        _ => {
            call.services.persistence.log.rewrites.is_scheduled = true;
            call.reply.status("Background append only file rewriting scheduled");
        }
    }
    Ok(())
}

fn lastsave(call: &mut Call) -> Outcome {
    call.reply.integer(call.services.persistence.snapshots.last_saved.0 / 1000);
    Ok(())
}

/// `DEBUG RELOAD`.
pub fn reload_snapshot(call: &mut Call) -> Outcome {
    let saves = match call.args[2..] {
        [] => true,
        [word] if word.eq_ignore_ascii_case(b"NOSAVE") => false,
        _ => return Err(Error::new("ERR DEBUG RELOAD only supports the NOSAVE option.")),
    };
    refuse_while_loading(call)?;
    let (mut context, reply) = call.nested();
    if saves {
        snapshot::save(&mut context).map_err(|_| FAILED)?;
    }
    persistence::reload_snapshot(&mut context)
        .map_err(|error| format!("ERR Error trying to load the RDB dump: {error}"))?;
    reply.ok();
    Ok(())
}

/// `DEBUG LOADAOF`.
pub fn reload_log(call: &mut Call) -> Outcome {
    refuse_while_loading(call)?;
    persistence::reload_log(&mut call.nested().0)
        .map_err(|error| format!("ERR Error trying to load the AOF: {error}"))?;
    call.reply.ok();
    Ok(())
}

/// `DEBUG AOF-FLUSH-SLEEP`.
pub fn delay_log(call: &mut Call) -> Outcome {
    call.services.persistence.log.write_delay = Duration::from_micros(args::count(call.args[2])? as u64);
    call.reply.ok();
    Ok(())
}

/// `DEBUG` is allowed then, but half of the data must not replace the files that have all of it.
fn refuse_while_loading(call: &Call) -> Outcome {
    if call.core.conditions.intersects(Conditions::ANY_LOADING) { Err(Error::LOADING) } else { Ok(()) }
}

pub fn report(call: &Call, report: &mut Report) {
    let persistence = &call.services.persistence;
    let (snapshots, log, (keys_done, keys)) =
        (&persistence.snapshots, &persistence.log, persistence.job_progress());
    let status = |has_failed| if has_failed { "err" } else { "ok" };
    report.field("loading", u8::from(call.core.conditions.contains(Conditions::LOADING)));
    report.field("async_loading", u8::from(call.core.conditions.contains(Conditions::LOADING_ASIDE)));
    report.field("current_cow_size", persistence.job_copied_bytes());
    report.field("current_fork_perc", format_args!("{:.2}", 100.0 * keys_done as f64 / keys.max(1) as f64));
    report.field("current_save_keys_processed", keys_done);
    report.field("current_save_keys_total", keys);
    report.field("rdb_changes_since_last_save", call.db.journal.dirty() - snapshots.saved_dirty);
    report.field("rdb_last_save_time", snapshots.last_saved.0 / 1000);
    report.field("rdb_last_bgsave_status", status(snapshots.has_failed));
    report.field("rdb_saves", snapshots.started_count);
    report.field("rdb_saves_consecutive_failures", snapshots.failures_in_a_row);
    report.field("rdb_last_load_keys_expired", persistence.last_load.keys_expired);
    report.field("rdb_last_load_keys_loaded", persistence.last_load.keys_loaded);
    report.field("aof_enabled", u8::from(log.is_enabled()));
    report.field("aof_rewrite_scheduled", u8::from(log.awaits_rewrite()));
    report.field("aof_last_bgrewrite_status", status(log.rewrites.failures_in_a_row > 0));
    report.field("aof_rewrites", log.rewrites.started_count);
    report.field("aof_rewrites_consecutive_failures", log.rewrites.failures_in_a_row);
    report.field("aof_last_write_status", status(log.failure().is_some()));
    for (kind, file, job) in [(JobKind::Snapshot, "rdb", "bgsave"), (JobKind::Rewrite, "aof", "rewrite")] {
        let seconds = |time: Option<Duration>| time.map_or(-1, |time| time.as_secs().cast_signed());
        let (stats, age) = (&persistence.job_stats, persistence.job_age(kind));
        report.field(format_args!("{file}_{job}_in_progress"), u8::from(age.is_some()));
        report.field(format_args!("{file}_last_{job}_time_sec"), seconds(stats.last_duration[kind as usize]));
        report.field(format_args!("{file}_current_{job}_time_sec"), seconds(age));
        report.field(format_args!("{file}_last_cow_size"), stats.last_copied_bytes[kind as usize]);
    }
    if log.is_enabled() {
        report.field("aof_current_size", log.size());
        report.field("aof_base_size", log.rewrites.base_bytes);
        report.field("aof_pending_rewrite", u8::from(log.awaits_rewrite()));
        report.field("aof_buffer_length", log.buffered_bytes());
        report.field("aof_pending_bio_fsync", u8::from(log.is_syncing()));
    }
    if let Some(loader) = &persistence.loader {
        let (done, total) = (loader.loaded_bytes() as f64, loader.total_bytes.max(1) as f64);
        report.field("loading_start_time", loader.started.1.0 / 1000);
        report.field("loading_total_bytes", loader.total_bytes);
        report.field("loading_loaded_bytes", loader.loaded_bytes());
        report.field("loading_loaded_perc", format_args!("{:.2}", 100.0 * done / total));
        report.field(
            "loading_eta_seconds",
            (loader.started.0.elapsed().as_secs_f64() * (total - done) / done.max(1.0)) as u64,
        );
    }
}
