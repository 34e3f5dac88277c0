//! Which figure of `INFO` is which metric. The names and types are redis_exporter's, without `redis_`.
//!
//! A row whose figure `INFO` does not give yields nothing.

/// The fields of `INFO`, or the parts of one, from which a metric comes.
#[derive(Clone, Copy)]
pub struct Metric {
    pub figure: &'static str,
    pub name: &'static str,
    pub kind: &'static str,
    /// How many of the figure's units make one of the metric's.
    pub units: f64,
}

const fn gauge(figure: &'static str) -> Metric {
    Metric { figure, name: figure, kind: "gauge", units: 1.0 }
}

const fn counter(figure: &'static str) -> Metric {
    Metric { kind: "counter", ..gauge(figure) }
}

impl Metric {
    const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    const fn per(self, units: f64) -> Self {
        Self { units, ..self }
    }
}

/// Fields that hold one number.
pub const PLAIN: &[Metric] = &[
    gauge("uptime_in_seconds"),
    gauge("process_id"),
    gauge("io_threads_active"),
    gauge("maxclients").named("config_maxclients"),
    gauge("connected_clients"),
    gauge("blocked_clients"),
    gauge("tracking_clients"),
    gauge("clients_in_timeout_table"),
    gauge("client_recent_max_input_buffer").named("client_recent_max_input_buffer_bytes"),
    gauge("client_recent_max_output_buffer").named("client_recent_max_output_buffer_bytes"),
    gauge("cluster_connections"),
    gauge("cluster_enabled"),
    gauge("used_memory").named("memory_used_bytes"),
    gauge("used_memory_rss").named("memory_used_rss_bytes"),
    gauge("used_memory_peak").named("memory_used_peak_bytes"),
    gauge("used_memory_overhead").named("memory_used_overhead_bytes"),
    gauge("used_memory_startup").named("memory_used_startup_bytes"),
    gauge("used_memory_dataset").named("memory_used_dataset_bytes"),
    gauge("used_memory_lua").named("memory_used_lua_bytes"),
    gauge("used_memory_scripts").named("memory_used_scripts_bytes"),
    gauge("number_of_cached_scripts"),
    gauge("maxmemory").named("memory_max_bytes"),
    gauge("maxmemory").named("config_maxmemory"),
    gauge("allocator_allocated").named("allocator_allocated_bytes"),
    gauge("allocator_active").named("allocator_active_bytes"),
    gauge("allocator_resident").named("allocator_resident_bytes"),
    gauge("allocator_frag_ratio"),
    gauge("allocator_frag_bytes"),
    gauge("allocator_rss_ratio"),
    gauge("allocator_rss_bytes"),
    gauge("mem_fragmentation_ratio"),
    gauge("mem_fragmentation_bytes"),
    gauge("mem_not_counted_for_evict").named("mem_not_counted_for_eviction_bytes"),
    gauge("mem_clients_normal"),
    gauge("mem_clients_slaves"),
    gauge("active_defrag_running"),
    gauge("lazyfree_pending_objects"),
    gauge("active_defrag_hits").named("defrag_hits"),
    gauge("active_defrag_misses").named("defrag_misses"),
    gauge("active_defrag_key_hits").named("defrag_key_hits"),
    gauge("active_defrag_key_misses").named("defrag_key_misses"),
    gauge("loading").named("loading_dump_file"),
    gauge("rdb_changes_since_last_save"),
    gauge("rdb_bgsave_in_progress"),
    gauge("rdb_last_save_time").named("rdb_last_save_timestamp_seconds"),
    gauge("rdb_last_bgsave_status"),
    gauge("rdb_last_bgsave_time_sec").named("rdb_last_bgsave_duration_sec"),
    gauge("rdb_current_bgsave_time_sec").named("rdb_current_bgsave_duration_sec"),
    gauge("rdb_last_cow_size").named("rdb_last_cow_size_bytes"),
    gauge("aof_enabled"),
    gauge("aof_rewrite_in_progress"),
    gauge("aof_rewrite_scheduled"),
    gauge("aof_last_rewrite_time_sec").named("aof_last_rewrite_duration_sec"),
    gauge("aof_current_rewrite_time_sec").named("aof_current_rewrite_duration_sec"),
    gauge("aof_last_bgrewrite_status"),
    gauge("aof_last_write_status"),
    gauge("aof_last_cow_size").named("aof_last_cow_size_bytes"),
    gauge("aof_current_size").named("aof_current_size_bytes"),
    gauge("aof_base_size").named("aof_base_size_bytes"),
    gauge("aof_pending_rewrite"),
    gauge("aof_buffer_length"),
    gauge("aof_pending_bio_fsync"),
    gauge("aof_delayed_fsync"),
    gauge("pubsub_channels"),
    gauge("pubsub_patterns"),
    gauge("tracking_total_keys"),
    gauge("tracking_total_items"),
    gauge("tracking_total_prefixes"),
    gauge("migrate_cached_sockets").named("migrate_cached_sockets_total"),
    gauge("slave_expires_tracked_keys"),
    gauge("connected_slaves"),
    gauge("master_repl_offset"),
    gauge("second_repl_offset"),
    gauge("slave_priority"),
    gauge("repl_backlog_active").named("repl_backlog_is_active"),
    gauge("repl_backlog_size").named("replication_backlog_bytes"),
    gauge("repl_backlog_first_byte_offset"),
    gauge("repl_backlog_histlen").named("repl_backlog_history_bytes"),
    gauge("sync_full").named("replica_resyncs_full"),
    gauge("sync_partial_ok").named("replica_partial_resync_accepted"),
    gauge("sync_partial_err").named("replica_partial_resync_denied"),
    gauge("latest_fork_usec").named("latest_fork_seconds").per(1e6),
    counter("total_connections_received").named("connections_received_total"),
    counter("rejected_connections").named("rejected_connections_total"),
    counter("total_commands_processed").named("commands_processed_total"),
    counter("total_net_input_bytes").named("net_input_bytes_total"),
    counter("total_net_output_bytes").named("net_output_bytes_total"),
    counter("total_reads_processed"),
    counter("total_writes_processed"),
    counter("total_error_replies"),
    counter("unexpected_error_replies"),
    counter("expired_keys").named("expired_keys_total"),
    counter("evicted_keys").named("evicted_keys_total"),
    counter("evicted_clients").named("evicted_clients_total"),
    counter("keyspace_hits").named("keyspace_hits_total"),
    counter("keyspace_misses").named("keyspace_misses_total"),
    counter("used_cpu_sys").named("cpu_sys_seconds_total"),
    counter("used_cpu_user").named("cpu_user_seconds_total"),
    counter("used_cpu_sys_children").named("cpu_sys_children_seconds_total"),
    counter("used_cpu_user_children").named("cpu_user_children_seconds_total"),
    counter("used_cpu_sys_main_thread").named("cpu_sys_main_thread_seconds_total"),
    counter("used_cpu_user_main_thread").named("cpu_user_main_thread_seconds_total"),
    counter("acl_access_denied_auth").named("acl_access_denied_auth_total"),
    counter("acl_access_denied_cmd").named("acl_access_denied_cmd_total"),
    counter("acl_access_denied_key").named("acl_access_denied_key_total"),
    counter("acl_access_denied_channel").named("acl_access_denied_channel_total"),
];

/// Fields of a replica, which are labelled with its primary's address.
pub const OF_PRIMARY: &[Metric] = &[
    gauge("master_link_status").named("master_link_up"),
    gauge("master_last_io_seconds_ago"),
    gauge("master_sync_in_progress"),
    gauge("slave_repl_offset"),
];

/// Pairs of a label, and the field or part that gives its value.
pub type Labels = &'static [(&'static str, &'static str)];

pub const PRIMARY: Labels = &[("master_host", "master_host"), ("master_port", "master_port")];

/// Metrics that are always 1, and say all in their labels.
pub const DESCRIPTIONS: &[(Metric, Labels)] = &[
    (
        gauge("redis_version").named("instance_info"),
        &[
            ("redis_version", "redis_version"),
            ("kermes_version", "kermes_version"),
            ("redis_mode", "redis_mode"),
            ("role", "role"),
            ("maxmemory_policy", "maxmemory_policy"),
            ("os", "os"),
            ("process_id", "process_id"),
            ("run_id", "run_id"),
            ("tcp_port", "tcp_port"),
        ],
    ),
    (
        gauge("master_host").named("slave_info"),
        &[("master_host", "master_host"), ("master_port", "master_port"), ("read_only", "slave_read_only")],
    ),
];

/// Fields with a common prefix, whose values are lists of `part=number`.
pub struct Series {
    pub prefix: &'static str,
    pub labels: Labels,
    pub metrics: &'static [Metric],
}

/// As sources of a label: the whole name of the field, and what follows the prefix.
pub const NAME: &str = "=name";
pub const SUFFIX: &str = "=suffix";

pub const SERIES: &[Series] = &[
    Series {
        prefix: "cmdstat_",
        labels: &[("cmd", SUFFIX)],
        metrics: &[
            counter("calls").named("commands_total"),
            counter("usec").named("commands_duration_seconds_total").per(1e6),
            counter("rejected_calls").named("commands_rejected_calls_total"),
            counter("failed_calls").named("commands_failed_calls_total"),
        ],
    },
    Series {
        prefix: "errorstat_",
        labels: &[("err", SUFFIX)],
        metrics: &[counter("count").named("errors_total")],
    },
    Series {
        prefix: "db",
        labels: &[("db", NAME)],
        metrics: &[
            gauge("keys").named("db_keys"),
            gauge("expires").named("db_keys_expiring"),
            gauge("avg_ttl").named("db_avg_ttl_seconds").per(1e3),
        ],
    },
    Series {
        prefix: "slave",
        labels: &[("slave_ip", "ip"), ("slave_port", "port"), ("slave_state", "state")],
        metrics: &[
            gauge("offset").named("connected_slave_offset_bytes"),
            gauge("lag").named("connected_slave_lag_seconds"),
        ],
    },
];

pub const UP: Metric = gauge("process_id").named("up");
pub const START_TIME: Metric = gauge("uptime_in_seconds").named("start_time_seconds");
pub const LATENCY: Metric = Metric { kind: "summary", ..gauge("latency_percentiles_usec") };
