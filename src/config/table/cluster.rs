//! Redis Cluster's settings, which are here so that existing files load.

#[rustfmt::skip]
macro_rules! cluster { ($($earlier:tt)*) => { rows! { $($earlier)*
    /// Run as a node of a cluster.
    Refused(NO_CLUSTER) cluster_enabled: bool = false, YesNo, IMMUTABLE;
    /// The file of the node's cluster state.
    Ignored(NO_CLUSTER) cluster_config_file: PathBuf = "nodes.conf".into(), Text, IMMUTABLE;
    /// The port of the cluster bus.
    Ignored(NO_CLUSTER) cluster_port: u16 = 0, Integer(0, 65_535), IMMUTABLE;
    /// Use TLS on the cluster bus.
    Ignored(NO_CLUSTER) tls_cluster: bool = false, YesNo;
    /// Milliseconds of silence after which a node is suspected.
    Ignored(NO_CLUSTER) cluster_node_timeout: u64 = 15_000, Integer(0, LONG_MAX);
    /// Milliseconds between pings of other nodes.
    Ignored(NO_CLUSTER) cluster_ping_interval: u64 = 0, Integer(0, LONG_MAX), HIDDEN;
    /// The most unsent output to another node.
    Ignored(NO_CLUSTER) cluster_link_sendbuf_limit: usize = 0, Size(0, u64::MAX);
    /// Stop serving when any slot has no owner.
    Ignored(NO_CLUSTER) cluster_require_full_coverage: bool = true, YesNo;
    /// Serve reads while the cluster is down.
    Ignored(NO_CLUSTER) cluster_allow_reads_when_down: bool = false, YesNo;
    /// Serve shard channels while the cluster is down.
    Ignored(NO_CLUSTER) cluster_allow_pubsubshard_when_down: bool = true, YesNo;
    /// Let replicas move to a primary that has none.
    Ignored(NO_CLUSTER) cluster_allow_replica_migration: bool = true, YesNo;
    /// Replicas that a primary keeps when one moves.
    Ignored(NO_CLUSTER) cluster_migration_barrier: usize = 1, Integer(0, INT_MAX);
    /// Never take over from a failed primary.
    Ignored(NO_CLUSTER) cluster_replica_no_failover or "cluster-slave-no-failover": bool = false, YesNo;
    /// How stale a replica may be and still take over.
    Ignored(NO_CLUSTER) cluster_replica_validity_factor or "cluster-slave-validity-factor": u32 = 10,
        Integer(0, INT_MAX);
    /// The address given to other nodes.
    Ignored(NO_CLUSTER) cluster_announce_ip: String = String::new(), Text => address;
    /// The host name given to other nodes.
    Ignored(NO_CLUSTER) cluster_announce_hostname: String = String::new(), Text => hostname;
    /// The node's name in logs.
    Ignored(NO_CLUSTER) cluster_announce_human_nodename: String = String::new(), Text => node_name;
    /// The client port given to other nodes.
    Ignored(NO_CLUSTER) cluster_announce_port: u16 = 0, Integer(0, 65_535);
    /// The TLS port given to other nodes.
    Ignored(NO_CLUSTER) cluster_announce_tls_port: u16 = 0, Integer(0, 65_535);
    /// The bus port given to other nodes.
    Ignored(NO_CLUSTER) cluster_announce_bus_port: u16 = 0, Integer(0, 65_535);
    /// How redirections name a node.
    Ignored(NO_CLUSTER) cluster_preferred_endpoint_type: EndpointType = EndpointType::Ip, OneOf;
    /// The percentage of commands checked for use across slots.
    Ignored(NO_CLUSTER) cluster_compatibility_sample_ratio: u32 = 0, Integer(0, 100);
    /// The statistics kept for each slot.
    Ignored(NO_CLUSTER) cluster_slot_stats_enabled: SlotStatistics = SlotStatistics::empty(), AnyOf;
    /// The lag at which a moving slot changes hands.
    Ignored(NO_CLUSTER) cluster_slot_migration_handoff_max_lag_bytes: usize = 1 << 20, Size(0, SIZE_MAX);
    /// Milliseconds for which writes may pause as a slot changes hands.
    Ignored(NO_CLUSTER) cluster_slot_migration_write_pause_timeout: u64 = 10_000, Integer(0, LONG_MAX);
    /// Milliseconds allowed for applying a moving slot's held writes.
    Ignored(NO_CLUSTER) cluster_slot_migration_sync_buffer_drain_timeout: u64 = 60_000, Integer(0, LONG_MAX), HIDDEN;
    /// Finished slot moves that are remembered.
    Ignored(NO_CLUSTER) cluster_slot_migration_max_archived_tasks: usize = 32, Integer(1, INT_MAX), HIDDEN;
}}}
