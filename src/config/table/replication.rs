//! Primaries and replicas.

#[rustfmt::skip]
macro_rules! replication { ($($earlier:tt)*) => { rows! { $($earlier)*
    /// The primary to copy.
    InEffect replicaof or "slaveof": Option<PrimaryAddress> = None, Words, IMMUTABLE;
    /// Refuse writes with fewer healthy replicas than this.
    InEffect min_replicas_to_write or "min-slaves-to-write": usize = 0, Integer(0, INT_MAX);
    /// Seconds of lag up to which a replica counts as healthy.
    InEffect min_replicas_max_lag or "min-slaves-max-lag": u64 = 10, Integer(0, INT_MAX);
    /// The user that a replica signs in to its primary as.
    InEffect masteruser: Option<String> = None, Text, SECRET;
    /// The password that a replica gives its primary.
    InEffect masterauth: Option<Secret> = None, Text, SECRET;
    /// Refuse clients' writes on a replica.
    InEffect replica_read_only or "slave-read-only": bool = true, YesNo;
    /// Answer reads on a replica that has lost its primary.
    InEffect replica_serve_stale_data or "slave-serve-stale-data": bool = true, YesNo;
    /// Leave eviction on a replica to its primary.
    InEffect replica_ignore_maxmemory or "slave-ignore-maxmemory": bool = true, YesNo;
    /// Keep following the primary when the replica cannot write to disk.
    InEffect replica_ignore_disk_write_errors: bool = false, YesNo;
    /// On a full sync, start loading before the old data has been freed.
    InEffect replica_lazy_flush or "slave-lazy-flush": bool = false, YesNo;
    /// Sentinel promotes the replica with the lowest number, and never one with 0.
    InEffect replica_priority or "slave-priority": u32 = 100, Integer(0, INT_MAX);
    /// Let Sentinel list this replica.
    InEffect replica_announced: bool = true, YesNo;
    /// The address that a replica reports to its primary.
    InEffect replica_announce_ip or "slave-announce-ip": Option<String> = None, Text;
    /// The port that a replica reports to its primary; 0 reports the real one.
    InEffect replica_announce_port or "slave-announce-port": u16 = 0, Integer(0, 65_535);
    /// The writes that a replica may hold during a full sync; 0 takes the replicas' output limit.
    Ignored(ONE_CHANNEL) replica_full_sync_buffer_limit: usize = 0, Size(0, SIZE_MAX);
    /// The recent writes kept so that a replica can resume.
    InEffect repl_backlog_size: usize = 1 << 20, Size(1, SIZE_MAX);
    /// Seconds without a replica after which those writes are freed; 0 keeps them.
    InEffect repl_backlog_ttl: u64 = 3600, Integer(0, LONG_MAX);
    /// Seconds of silence after which a replication link is dropped.
    InEffect repl_timeout: u64 = 60, Integer(1, INT_MAX);
    /// Seconds between a primary's pings.
    InEffect repl_ping_replica_period or "repl-ping-slave-period": u64 = 10, Integer(1, INT_MAX);
    /// Send replicas fewer, later packets.
    Ignored(OWN_BATCHING) repl_disable_tcp_nodelay: bool = false, YesNo;
    /// Send a full sync straight to the socket, not through a file.
    InEffect repl_diskless_sync: bool = true, YesNo;
    /// Seconds to wait for more replicas to share such a sync.
    InEffect repl_diskless_sync_delay: u64 = 5, Integer(0, INT_MAX);
    /// The number of waiting replicas that ends that wait; 0 waits it out.
    InEffect repl_diskless_sync_max_replicas: usize = 0, Integer(0, INT_MAX);
    /// With `swapdb`, a full sync is loaded beside the old data. Otherwise only an empty replica skips the file.
    InEffect repl_diskless_load: DisklessLoad = DisklessLoad::Disabled, OneOf;
    /// Send a full sync on a connection of its own.
    Ignored(ONE_CHANNEL) repl_rdb_channel: bool = true, YesNo, HIDDEN;
    /// Delete a full sync's file afterwards, if persistence is off.
    Ignored(NO_SYNC_FILES) rdb_del_sync_files: bool = false, YesNo;
    /// When a command from the primary fails: stop replicating, stop only a read-only replica, or log it and go on.
    InEffect propagation_error_behavior: PropagationErrors = PropagationErrors::PanicOnReplicas, OneOf;
}}}
