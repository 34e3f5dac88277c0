//! Sending replicas a snapshot.
//!
//! One snapshot serves all who are waiting. Through a pipe it goes out as it is written, at the
//! pace of the slowest. A file is finished first, and each replica then reads it at its own pace.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::replica::{Stage, WINDOW_BYTES};
use super::{Replica, Request, Wants};
use crate::collections::Sds;
use crate::engine::{Conditions, Context, Core, Ending};
use crate::persistence::transfer::{self, Medium, Scope};
use crate::replication::{HistoryId, Replicated, Replication};
use crate::sys::UnixMillis;

/// The snapshot that is being written.
pub struct Production {
    output: Arc<File>,
    /// What follows the snapshot, if `output` is a pipe.
    mark: Option<HistoryId>,
    is_written: bool,
}

pub fn do_chores<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    let replicas = &context.services.replication().replicas;
    if replicas.production.is_none() && replicas.all.iter().all(Replica::is_online) {
        return UnixMillis::NEVER;
    }
    S::commit(context);
    if let Some(production) = context.services.replication().replicas.production.take() {
        match go_on(context, production) {
            Ok(production) => context.services.replication().replicas.production = production,
            Err(error) => fail(context, &error),
        }
    }
    send_files(context);
    start_if_due(context)
}

fn members(replicas: &mut [Replica]) -> impl Iterator<Item = &mut Replica> {
    replicas.iter_mut().filter(|replica| matches!(replica.stage, Stage::AwaitingFile | Stage::Piped))
}

fn start_if_due<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    let is_occupied = context.services.persistence().job_kind().is_some()
        || context.core.conditions.contains(Conditions::LOADING);
    let (replication, config, now) = (context.services.replication(), &context.core.config, context.db.now());
    let scope_for = |replica: &Replica| {
        if replica.introduction.wants == Wants::Functions { Scope::Functions } else { Scope::Everything }
    };
    let queue = replication.replicas.all.iter().filter(|replica| matches!(replica.stage, Stage::Queued));
    let Some(first) = queue.clone().next() else { return UnixMillis::NEVER };
    if is_occupied || replication.replicas.production.is_some() || !replication.is_current() {
        return UnixMillis::NEVER;
    }
    let scope = scope_for(first);
    let mut group = queue.filter(|replica| scope_for(replica) == scope);
    let is_full = (1..=group.clone().count()).contains(&config.repl_diskless_sync_max_replicas);
    let is_piped = config.repl_diskless_sync
        && context.host.may_fork()
        && group.all(|replica| replica.introduction.knows_marks);
    let due = first.heard_at.min(now).plus_millis(config.repl_diskless_sync_delay.cast_signed() * 1000);
    if is_piped && !is_full && due > now {
        return due;
    }
    let (point, mark) =
        (replication.history.end(), is_piped.then(|| HistoryId::random(&mut context.core.rng)));
    for replica in &mut replication.replicas.all {
        if matches!(replica.stage, Stage::Queued) && scope_for(replica) == scope {
            let reply = context.core.clients.reply_to(replica.client);
            if let Request::Psync(_) = replica.request {
                reply.status(&format!("FULLRESYNC {} {}", point.id, point.offset.0));
            }
            mark.inspect(|mark| reply.raw(format!("$EOF:{mark}\r\n").as_bytes()));
            replica.stage = if is_piped { Stage::Piped } else { Stage::AwaitingFile };
            (replica.sent, replica.heard_at) = (point.offset, now);
        }
    }
    match produce(context, scope, mark) {
        Ok(production) => context.services.replication().replicas.production = Some(production),
        Err(error) => fail(context, &error),
    }
    now
}

fn produce<S: Replicated>(
    context: &mut Context<S>,
    scope: Scope,
    mark: Option<HistoryId>,
) -> io::Result<Production> {
    let (medium, target) =
        if mark.is_some() { (Medium::Pipe, "replicas sockets") } else { (Medium::File, "disk") };
    context.core.log.notice(format_args!("Starting BGSAVE for SYNC with target: {target}"));
    context.core.stream.forget_selection();
    let output = transfer::start(context, scope, medium)?;
    if medium == Medium::Pipe {
        context.host.wake_for(output.as_fd())?;
    }
    Ok(Production { output, mark, is_written: false })
}

fn fail<S: Replicated>(context: &mut Context<S>, error: &io::Error) {
    transfer::abandon(context);
    context.core.log.warning(format_args!("Background transfer error: {error}"));
    for replica in members(&mut context.services.replication().replicas.all) {
        context.core.clients.end(replica.client, Ending::AtOnce);
    }
}

/// Gives the production back unless it is over.
fn go_on<S: Replicated>(
    context: &mut Context<S>,
    mut production: Production,
) -> io::Result<Option<Production>> {
    if members(&mut context.services.replication().replicas.all).next().is_none() {
        let medium = if production.mark.is_some() { "Diskless" } else { "Disk-based" };
        return Err(io::Error::other(format!(
            "{medium} rdb transfer, last replica dropped, killing fork child."
        )));
    }
    production.is_written |= context.services.persistence().transfer_outcome.take().transpose()?.is_some();
    let Some(mark) = production.mark else {
        return if production.is_written {
            offer_file(context, production.output).map(|()| None)
        } else {
            Ok(Some(production))
        };
    };
    if !production.is_written {
        if can_all_take_more(context) {
            pass_on(context, (&*production.output).take(WINDOW_BYTES as u64))?;
        }
        return Ok(Some(production));
    }
    // No more is left than a pipe holds, so nobody need wait for the slowest.
    pass_on(context, &*production.output)?;
    let (replicas, core) = (&mut context.services.replication().replicas.all, &mut *context.core);
    let count = members(replicas).count();
    core.log
        .notice(format_args!("Diskless rdb transfer, done reading from pipe, {count} replicas still up."));
    for replica in members(replicas) {
        core.clients.reply_to(replica.client).raw(mark.to_string().as_bytes());
        finish(replica, Stage::Loading, core, context.db.now());
    }
    Ok(None)
}

fn can_all_take_more<S: Replicated>(context: &mut Context<S>) -> bool {
    let mut can_all = true;
    for replica in members(&mut context.services.replication().replicas.all) {
        if context.core.clients[replica.client].awaits_receipt() {
            can_all = false;
        } else {
            replica.heard_at = context.db.now();
        }
    }
    can_all
}

/// Sends all of them what is in the pipe now.
fn pass_on<S: Replicated>(context: &mut Context<S>, mut pipe: impl Read) -> io::Result<()> {
    let (Replication { replicas, stats, .. }, clients) =
        (context.services.replication(), &mut context.core.clients);
    let mut bytes = Vec::with_capacity(WINDOW_BYTES);
    match pipe.read_to_end(&mut bytes) {
        Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
        _ => bytes.shrink_to_fit(),
    }
    let bytes = Sds::from(bytes);
    for replica in members(&mut replicas.all).filter(|_| !bytes.is_empty()) {
        clients.reply_to(replica.client).shared_raw(&bytes);
        replica.use_window(bytes.len(), clients);
        stats.bytes_out += bytes.len() as u64;
    }
    Ok(())
}

fn offer_file<S: Replicated>(context: &mut Context<S>, file: Arc<File>) -> io::Result<()> {
    let len = file.metadata()?.len();
    for replica in members(&mut context.services.replication().replicas.all) {
        context.core.clients.reply_to(replica.client).raw(format!("${len}\r\n").as_bytes());
        replica.stage = Stage::SendingFile(Arc::clone(&file), 0..len);
    }
    Ok(())
}

fn send_files<S: Replicated>(context: &mut Context<S>) {
    let (Replication { replicas, stats, .. }, core) = (context.services.replication(), &mut *context.core);
    for replica in &mut replicas.all {
        let Stage::SendingFile(file, unsent) = &mut replica.stage else { continue };
        if core.clients[replica.client].awaits_receipt() {
            continue;
        }
        let mut bytes = vec![0; WINDOW_BYTES.min((unsent.end - unsent.start) as usize)];
        if let Err(error) = file.read_exact_at(&mut bytes, unsent.start) {
            core.log.warning(format_args!("Read error sending DB to replica {replica}: {error}"));
            core.clients.end(replica.client, Ending::AtOnce);
            continue;
        }
        unsent.start += bytes.len() as u64;
        stats.bytes_out += bytes.len() as u64;
        core.clients.reply_to(replica.client).shared_raw(&bytes.into());
        core.clients.ask_for_receipt(replica.client);
        replica.heard_at = context.db.now();
        if unsent.is_empty() {
            finish(replica, Stage::Streaming, core, context.db.now());
        }
    }
}

fn finish(replica: &mut Replica, next: Stage, core: &mut Core, now: UnixMillis) {
    core.log.notice(format_args!("Synchronization with replica {replica} succeeded"));
    (replica.stage, replica.heard_at) = (next, now);
    if replica.introduction.wants != Wants::Everything {
        core.clients.end(replica.client, Ending::AfterReplies);
    }
}
