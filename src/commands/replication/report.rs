//! `ROLE`, and replication's parts of `INFO`. Sentinel reads both.

use crate::commands::prelude::*;
use crate::commands::server::info::Report;
use crate::replication::HistoryId;
use crate::replication::failover::Failover;
use crate::replication::replica::Link;
use crate::sys::UnixMillis;

pub fn role(call: &mut Call) -> Outcome {
    let (replication, reply) = (&call.services.replication, &mut *call.reply);
    let offset = replication.history.offset().0.cast_signed();
    if let Some(link) = &replication.link {
        reply.array(5);
        reply.field("slave").bulk(&link.address.host);
        reply.integer(link.address.port);
        reply.field(link.state()).integer(if link.is_up() { offset } else { -1 });
        return Ok(());
    }
    let online = replication.replicas.iter(&call.core.clients).filter(|replica| replica.is_online());
    reply.array(3);
    reply.field("master").integer(offset);
    reply.array(online.clone().count());
    for replica in online {
        reply.array(3);
        reply.bulk(&replica.address.host);
        reply.bulk_integer(replica.address.port);
        reply.bulk_integer(replica.applied.unwrap_or_default().0);
    }
    Ok(())
}

pub fn section(call: &Call, report: &mut Report) {
    let (replication, now) = (&call.services.replication, call.db.now());
    report.field("role", if replication.link.is_some() { "slave" } else { "master" });
    replication.link.iter().for_each(|link| describe_link(call, link, report));
    let replicas = replication.replicas.iter(&call.core.clients);
    report.field("connected_slaves", replicas.clone().count());
    if let Some(count) = replication.replicas.healthy_count(call.core, now) {
        report.field("min_slaves_good_slaves", count);
    }
    for (number, replica) in replicas.enumerate() {
        let (host, port, state) = (&replica.address.host, replica.address.port, replica.state());
        let (offset, lag) = (
            replica.applied.unwrap_or_default().0,
            if replica.is_online() { replica.lag(now).as_secs() } else { 0 },
        );
        let thread = call.host.vitals(replica.client).io_thread;
        report.field(
            format_args!("slave{number}"),
            format_args!("ip={host},port={port},state={state},offset={offset},lag={lag},io-thread={thread}"),
        );
    }
    let failover = match replication.failover {
        None => "no-failover",
        Some(Failover::CatchingUp(_)) => "waiting-for-sync",
        Some(Failover::HandingOver) => "failover-in-progress",
    };
    let (history, backlog) = (&replication.history, &replication.history.backlog);
    report.field("master_failover_state", failover);
    report.field("master_replid", history.id);
    report.field("master_replid2", history.former.map_or(HistoryId::BLANK, |former| former.id));
    report.field("master_repl_offset", history.offset().0);
    report.field("second_repl_offset", history.former.map_or(-1, |former| i128::from(former.offset.0) + 1));
    report.field("repl_backlog_active", u8::from(history.is_recorded));
    report.field("repl_backlog_size", call.core.config.repl_backlog_size);
    report
        .field("repl_backlog_first_byte_offset", if history.is_recorded { backlog.start().0 + 1 } else { 0 });
    report.field("repl_backlog_histlen", backlog.bytes_after(backlog.start()));
}

fn describe_link(call: &Call, link: &Link, report: &mut Report) {
    let (config, offset) = (&call.core.config, call.services.replication.history.offset().0);
    let age =
        |time: Option<UnixMillis>| time.map_or(-1, |time| call.db.now().since(time).as_secs().cast_signed());
    report.field("master_host", &link.address.host);
    report.field("master_port", link.address.port);
    report.field("master_link_status", if link.is_up() { "up" } else { "down" });
    report.field("master_last_io_seconds_ago", age(link.is_up().then_some(link.heard_at)));
    report.field("master_sync_in_progress", u8::from(link.sync_progress().is_some()));
    report.field("slave_read_repl_offset", offset + link.unapplied_bytes() as u64);
    report.field("slave_repl_offset", offset);
    report.field("master_current_sync_attempts", link.attempts);
    report.field("master_total_sync_attempts", link.total_attempts);
    if let Some(progress) = link.sync_progress() {
        report.field("master_sync_read_bytes", progress.read_bytes);
        if let Some(total) = progress.total_bytes {
            report.field("master_sync_total_bytes", total);
            report.field("master_sync_left_bytes", total - progress.read_bytes);
            report.field(
                "master_sync_perc",
                format_args!("{:.2}", 100.0 * progress.read_bytes as f64 / total.max(1) as f64),
            );
        }
        report.field("master_sync_last_io_seconds_ago", age(Some(link.heard_at)));
    }
    let change = if link.is_up() { "up" } else { "down" };
    report.field(format_args!("master_link_{change}_since_seconds"), age(link.changed_at));
    if link.is_up() {
        // The command thread keeps the link.
        report.field("master_client_io_thread", 0);
    }
    report.field(
        "total_disconnect_time_sec",
        call.services.replication.downtime.total(call.db.now()).as_secs(),
    );
    link.halt_reason().into_iter().for_each(|reason| report.field("master_link_halted", reason));
    report.field("slave_priority", config.replica_priority);
    report.field("slave_read_only", u8::from(config.replica_read_only));
    report.field("replica_announced", u8::from(config.replica_announced));
}

pub fn stats(call: &Call, report: &mut Report) {
    let stats = call.services.replication.stats;
    report.field("total_net_repl_input_bytes", stats.bytes_in);
    report.field("total_net_repl_output_bytes", stats.bytes_out);
    report.field("sync_full", stats.full_syncs);
    report.field("sync_partial_ok", stats.resumptions);
    report.field("sync_partial_err", stats.refused_resumptions);
}

pub fn memory(call: &Call, report: &mut Report) {
    let replication = &call.services.replication;
    let total = replication.history.backlog.memory_bytes();
    // Even with no replica, whole blocks take a little more than the backlog's size.
    let has_replicas = replication.replicas.iter(&call.core.clients).next().is_some();
    let for_laggards = if has_replicas { call.core.memory.replica_bytes } else { 0 };
    report.field("mem_replication_backlog", total.saturating_sub(for_laggards));
    report.field("mem_total_replication_buffers", total);
    report.field("mem_clients_slaves", for_laggards);
}
