//! `INFO`. Every figure is measured or a true constant; one that Kermes lacks is left out.

use std::fmt::{Display, Write as _};
use std::time::Duration;

use crate::commands::prelude::*;
use crate::commands::replication;
use crate::commands::support::tips;
use crate::engine::acl::Reason;
use crate::engine::observe::SlowTotals;
use crate::engine::{Pipelines, Topic};
use crate::sys::{self, Ticks, Whose};
use crate::value::Kind;

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::new("info", -1, info)
        .flags(&[Loading, Stale])
        .acl(&[Category::Dangerous])
        .tips(&[tips::VARYING_OUTPUT, tips::ALL_SHARDS, tips::SPECIAL_RESPONSE])
        .docs("1.0.0", "[section...]", "Reports on the server's state and work.")],
};

#[derive(PartialEq, Eq)]
enum Shown {
    ByDefault,
    OnRequest,
}

type Section = (&'static str, Shown, fn(&Call, &mut Report));

const SECTIONS: &[Section] = &[
    ("Server", Shown::ByDefault, server),
    ("Clients", Shown::ByDefault, clients),
    ("Memory", Shown::ByDefault, super::memory::report),
    ("Persistence", Shown::ByDefault, super::persistence::report),
    ("Threads", Shown::ByDefault, threads),
    ("Stats", Shown::ByDefault, stats),
    ("Replication", Shown::ByDefault, replication::report::section),
    ("CPU", Shown::ByDefault, cpu),
    ("Hotkeys", Shown::ByDefault, super::hot_keys::report),
    ("Modules", Shown::ByDefault, |_, _| {}),
    ("Commandstats", Shown::OnRequest, command_stats),
    ("Errorstats", Shown::ByDefault, error_stats),
    ("Latencystats", Shown::OnRequest, super::latency::percentiles),
    ("Cluster", Shown::ByDefault, |_, report| report.field("cluster_enabled", 0)),
    ("Keyspace", Shown::ByDefault, keyspace),
    ("Keysizes", Shown::ByDefault, key_sizes),
];

#[derive(Default)]
pub struct Report(String);

impl Report {
    /// Line breaks in a name or a path become spaces, so that no value can pose as another field.
    pub fn field(&mut self, name: impl Display, value: impl Display) {
        self.0 += &format!("{name}:{value}").replace(['\r', '\n'], " ");
        self.0 += "\r\n";
    }

    pub fn size(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        match (bytes.max(1).ilog(1024)) as usize {
            0 => self.field(format_args!("{name}_human"), format_args!("{bytes}B")),
            power => {
                let scaled = bytes as f64 / 1024f64.powi(power as i32);
                self.field(format_args!("{name}_human"), format_args!("{scaled:.2}{}", UNITS[power]));
            }
        }
    }
}

/// For how long a client that has sent something counts as active.
const ACTIVITY_WINDOW: Duration = Duration::from_millis(512);

/// For each power of 1024.
const UNITS: [&str; 7] = ["", "K", "M", "G", "T", "P", "E"];

fn info(call: &mut Call) -> Outcome {
    let args = call.args;
    let names = |name: &str| args[1..].iter().any(|arg| arg.eq_ignore_ascii_case(name.as_bytes()));
    let (all, default) = (names("all") || names("everything"), names("default") || call.args.len() == 1);
    call.core.memory.note_peak(call.db.now());
    if call.core.config.key_memory_histograms && (all || default || names("keysizes")) {
        super::key_memory::start_survey(&mut call.nested().0);
    }
    let mut report = Report::default();
    for (title, shown, write) in SECTIONS {
        if all || names(title) || default && *shown == Shown::ByDefault {
            let gap = if report.0.is_empty() { "" } else { "\r\n" };
            _ = write!(report.0, "{gap}# {title}\r\n");
            write(call, &mut report);
        }
    }
    call.reply.verbatim(report.0);
    Ok(())
}

fn server(call: &Call, report: &mut Report) {
    let (config, identity, system) = (&call.core.config, &call.services.identity, rustix::system::uname());
    let uptime = identity.started.elapsed().as_secs();
    report.field("redis_version", crate::REDIS_VERSION);
    report.field("kermes_version", crate::VERSION);
    report.field("redis_mode", "standalone");
    report.field(
        "os",
        [system.sysname(), system.release(), system.machine()].map(|part| part.to_string_lossy()).join(" "),
    );
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", if cfg!(target_os = "linux") { "epoll" } else { "kqueue" });
    report.field("process_id", std::process::id());
    report.field("process_supervised", config.supervised.in_force());
    report.field("run_id", &identity.run_id);
    report.field("tcp_port", if config.port == 0 { config.tls_port } else { config.port });
    report.field("server_time_usec", call.host.now().0);
    if let Some(shutdown) = &call.services.replication.shutdown {
        report.field("shutdown_in_milliseconds", shutdown.until.since(call.db.now()).as_millis());
    }
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / 86_400);
    report.field("executable", std::env::current_exe().unwrap_or_default().display());
    report.field("config_file", config.source.clone().unwrap_or_default().display());
    report.field("io_threads_active", u8::from(config.io_threads > 1));
}

fn clients(call: &Call, report: &mut Report) {
    let core = &call.core;
    let replicas = call.services.replication.replicas.iter(&core.clients).count();
    report.field("connected_clients", core.clients.count() - replicas);
    report.field("maxclients", core.config.maxclients);
    let (mut input_max, mut output_max, mut active) = (0, 0, 0);
    for (id, client) in core.clients.iter() {
        let vitals = call.host.vitals(id);
        (input_max, output_max) = (input_max.max(vitals.input_capacity), output_max.max(vitals.unsent_bytes));
        active += usize::from(call.db.now().since(client.last_active) < ACTIVITY_WINDOW);
    }
    report.field("client_recent_max_input_buffer", input_max);
    report.field("client_recent_max_output_buffer", output_max);
    report.field("active_clients", active);
    report.field("blocked_clients", core.blocked.client_count() + core.pause.postponed_count());
    report.field("tracking_clients", core.tracking.client_count());
    report.field("pubsub_clients", core.pubsub.client_count());
    report.field("watching_clients", core.watches.client_count());
    report.field("total_watched_keys", core.watches.key_count());
    report.field("clients_in_timeout_table", core.blocked.timeout_count());
    report.field("total_blocking_keys", core.blocked.key_count());
    report.field("total_blocking_keys_on_nokey", core.blocked.restless_key_count());
}

fn threads(call: &Call, report: &mut Report) {
    let mut clients = vec![0; call.core.config.io_threads];
    call.core.clients.iter().for_each(|(id, _)| clients[call.host.vitals(id).io_thread] += 1);
    for (number, count) in clients.into_iter().enumerate() {
        report.field(format_args!("io_thread_{number}"), format_args!("clients={count}"));
    }
}

fn stats(call: &Call, report: &mut Report) {
    let (stats, keys, traffic) = (&call.core.stats, &call.db.stats, call.host.traffic());
    let (rates, traffic) = (stats.rates(call.db.now(), traffic), traffic.since(stats.traffic_baseline));
    report.field("total_connections_received", stats.connections_accepted);
    report.field("total_commands_processed", stats.commands_processed());
    report.field("instantaneous_ops_per_sec", rates.commands as u64);
    report.field("total_net_input_bytes", traffic.bytes_in);
    report.field("total_net_output_bytes", traffic.bytes_out);
    report.field("instantaneous_input_kbps", format_args!("{:.2}", rates.bytes_in / 1024.0));
    report.field("instantaneous_output_kbps", format_args!("{:.2}", rates.bytes_out / 1024.0));
    report.field("rejected_connections", stats.connections_rejected);
    replication::report::stats(call, report);
    report.field("expired_subkeys", keys.expired_fields);
    report.field("expired_subkeys_active", keys.expired_fields_actively);
    report.field("expired_keys", keys.expired);
    report.field("expired_keys_active", keys.expired_actively);
    report.field(
        "expire_cycle_cpu_milliseconds",
        call.core.timer.rate().duration(stats.expiry_time).as_millis(),
    );
    report.field("evicted_keys", keys.evicted);
    report.field("evicted_clients", stats.evicted_clients);
    report.field("evicted_scripts", call.core.stats.evicted_scripts);
    report.field("keyspace_hits", keys.hits);
    report.field("keyspace_misses", keys.misses);
    let (pubsub, tracking) = (&call.core.pubsub, &call.core.tracking);
    report.field("pubsub_channels", pubsub.names(Topic::Channel).len());
    report.field("pubsub_patterns", pubsub.names(Topic::Pattern).len());
    report.field("pubsubshard_channels", pubsub.names(Topic::ShardChannel).len());
    report.field("tracking_total_keys", tracking.key_count());
    report.field("tracking_total_items", tracking.reader_count());
    report.field("tracking_total_prefixes", tracking.prefix_count());
    report.field("active_defrag_hits", call.core.defrag.moved);
    report.field("active_defrag_misses", call.core.defrag.kept);
    report.field("active_defrag_key_hits", keys.moved_keys);
    report.field("active_defrag_key_misses", keys.kept_keys);
    report.field(
        "total_active_defrag_time",
        call.core.timer.rate().duration(call.core.defrag.time).as_millis(),
    );
    report.field("latest_fork_usec", call.services.persistence.job_stats.latest_fork.as_micros());
    report.field("total_forks", call.services.persistence.job_stats.forks);
    report.field("total_error_replies", stats.error_replies);
    report.field("total_reads_processed", traffic.reads);
    report.field("total_writes_processed", traffic.writes);
    report.field("client_query_buffer_limit_disconnections", stats.input_limit_disconnections);
    report.field("client_output_buffer_limit_disconnections", stats.output_limit_disconnections);
    event_loop(call, report);
    let slow = stats.commands.iter().fold(SlowTotals::default(), |total, command| total.plus(command.slow));
    report.field("slowlog_commands_count", slow.count);
    report.field("slowlog_commands_time_ms_max", millis(slow.longest));
    report.field("slowlog_commands_time_ms_sum", millis(slow.time));
    for (reason, name) in Reason::COUNTED {
        report.field(format_args!("acl_access_denied_{name}"), stats.denials[reason as usize]);
    }
}

fn event_loop(call: &Call, report: &mut Report) {
    let (stats, rate) = (&call.core.stats, call.core.timer.rate());
    let (recent, micros) =
        (stats.rates(call.db.now(), call.host.traffic()), |ticks| rate.duration(ticks).as_micros());
    report.field("eventloop_cycles", stats.cycles.count);
    report.field("eventloop_duration_sum", micros(stats.cycles.time));
    report.field("eventloop_duration_max", micros(stats.cycles.longest));
    report
        .field("eventloop_duration_cmd_sum", micros(Ticks(stats.commands.iter().map(|it| it.time.0).sum())));
    report.field("instantaneous_eventloop_cycles_per_sec", recent.cycles.ceil());
    report.field(
        "instantaneous_eventloop_duration_usec",
        micros(Ticks((recent.cycle_ticks / recent.cycles) as u64)),
    );
    report.field("eventloop_cycles_with_clients_processing", stats.cycles.with_requests);
    let Pipelines { batches, requests } = stats.pipelines;
    report.field("total_client_processing_events", batches);
    report.field("avg_pipeline_length_sum", requests);
    report.field("avg_pipeline_length_cnt", batches);
    report.field("avg_pipeline_length", format_args!("{:.2}", requests as f64 / batches.max(1) as f64));
}

fn millis(duration: Duration) -> String {
    format!("{:.2}", duration.as_secs_f64() * 1000.0)
}

fn cpu(_: &Call, report: &mut Report) {
    let owners = [
        ("", Whose::Process),
        ("_children", Whose::Children),
        #[cfg(target_os = "linux")]
        ("_main_thread", Whose::Thread),
    ];
    for (suffix, whose) in owners {
        let time = sys::cpu_time(whose);
        report.field(format_args!("used_cpu_sys{suffix}"), format_args!("{:.6}", time.system.as_secs_f64()));
        report.field(format_args!("used_cpu_user{suffix}"), format_args!("{:.6}", time.user.as_secs_f64()));
    }
}

fn command_stats(call: &Call, report: &mut Report) {
    let rate = call.core.timer.rate();
    for (listed, stats) in call.table.all().iter().zip(&call.core.stats.commands) {
        let (calls, rejected, failed) = (stats.calls, stats.rejected, stats.failed);
        if calls + rejected + failed > 0 {
            let micros = rate.duration(stats.time).as_micros();
            let each = if calls == 0 { 0.0 } else { micros as f64 / calls as f64 };
            let slow = match stats.slow {
                SlowTotals { count: 0, .. } => String::new(),
                SlowTotals { count, time, longest } => {
                    format!(
                        ",slowlog_count={count},slowlog_time_ms_sum={},slowlog_time_ms_max={}",
                        millis(time),
                        millis(longest)
                    )
                }
            };
            report.field(
                format_args!("cmdstat_{}", listed.full_name),
                format_args!("calls={calls},usec={micros},usec_per_call={each:.2},rejected_calls={rejected},failed_calls={failed}{slow}"),
            );
        }
    }
}

fn error_stats(call: &Call, report: &mut Report) {
    for (code, count) in &call.core.stats.errors_by_code {
        let code = String::from_utf8_lossy(code).replace([':', '#'], "_");
        report.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn keyspace(call: &Call, report: &mut Report) {
    for (index, database) in call.db.databases().filter(|(_, database)| !database.keys().is_empty()) {
        let (keys, expires, parts) =
            (database.keys().len(), database.keys_with_deadline(), database.keys_with_part_deadline());
        let average = database.average_ttl(call.db.now()).as_millis();
        report.field(
            format_args!("db{}", index.number()),
            format_args!("keys={keys},expires={expires},avg_ttl={average},subexpiry={parts}"),
        );
    }
}

fn key_sizes(call: &Call, report: &mut Report) {
    const COLLECTIONS: [(Kind, &str); 4] =
        [(Kind::List, "lists"), (Kind::Set, "sets"), (Kind::SortedSet, "zsets"), (Kind::Hash, "hashes")];
    for (index, database) in call.db.databases() {
        let number = index.number();
        histogram(
            report,
            format_args!("db{number}_distrib_strings_sizes"),
            database.size_histogram(Kind::String),
        );
        for (kind, name) in COLLECTIONS {
            histogram(report, format_args!("db{number}_distrib_{name}_items"), database.size_histogram(kind));
        }
        for (kind, name) in COLLECTIONS.into_iter().filter(|_| call.core.config.key_memory_histograms) {
            let sizes = call.services.key_memory.histogram(number, kind);
            histogram(report, format_args!("db{number}_distrib_{name}_sizes"), sizes);
        }
    }
}

fn histogram(report: &mut Report, name: impl Display, counts: impl Iterator<Item = (u64, u64)>) {
    let bar = |(size, count): (u64, u64)| {
        let power = size.max(1).ilog(1024);
        format!("{}{}={count}", size >> (10 * power), UNITS[power as usize])
    };
    let bars = Vec::from_iter(counts.map(bar));
    if !bars.is_empty() {
        report.field(name, bars.join(","));
    }
}
