//! Listening, connections and their buffers.

#[rustfmt::skip]
macro_rules! network { ($($earlier:tt)*) => { rows! { $($earlier)*
    /// The addresses to listen on. `*` and `::*` mean all of them; a leading `-` makes one optional.
    InEffect bind: Vec<BindAddress> = ["*", "-::*"].map(BindAddress::new).into(), Words;
    /// The TCP port; 0 turns TCP off.
    InEffect port: u16 = 6379, Integer(0, 65_535);
    /// The port that serves `/metrics` to Prometheus; 0 turns that off. Not in Redis.
    InEffect metrics_port: u16 = 0, Integer(0, 65_535), IMMUTABLE, HIDDEN;
    /// The addresses of that port, which asks for no password. Not in Redis.
    InEffect metrics_bind: Vec<BindAddress> = ["127.0.0.1", "-::1"].map(BindAddress::new).into(), Words, IMMUTABLE, HIDDEN;
    /// A Unix socket to listen on.
    InEffect unixsocket: Option<PathBuf> = None, Text, IMMUTABLE;
    /// The Unix socket's permissions; 0 leaves them to the umask.
    InEffect unixsocketperm: u32 = 0, FileMode, IMMUTABLE;
    /// How many connections may wait to be accepted.
    InEffect tcp_backlog: i32 = 511, Integer(0, INT_MAX), IMMUTABLE;
    /// Seconds of silence before TCP probes a client; 0 never probes.
    InEffect tcp_keepalive: u64 = 300, Integer(0, INT_MAX);
    /// Seconds after which an idle client is dropped; 0 keeps it.
    InEffect timeout: u64 = 0, Integer(0, INT_MAX);
    /// How many clients may be connected at once.
    InEffect maxclients: usize = 10_000, Integer(1, u32::MAX as i64);
    /// Threads that read, parse and write, the command thread included.
    InEffect io_threads: usize = 1, Integer(1, 128), IMMUTABLE;
    /// Microseconds to poll for a lone client's next request before sleeping; 0 never polls. Not in Redis.
    InEffect busy_poll_usec: u64 = 50, Integer(0, 1000);
    /// The largest argument, and the largest string.
    InEffect proto_max_bulk_len: usize = 512 << 20, Size(1 << 20, SIZE_MAX);
    /// The most input that a client may have waiting to be run.
    InEffect client_query_buffer_limit: usize = 1 << 30, Size(1 << 20, SIZE_MAX);
    /// The most unsent output for a `normal`, `replica` or `pubsub` client: at any time, and for some seconds.
    InEffect client_output_buffer_limit: OutputLimits = OutputLimits::default(), Words;
    /// The memory that all clients' buffers may take before the largest are dropped; 0 is no limit.
    InEffect maxmemory_clients: MemoryShare = MemoryShare::Bytes(0), SizeOrPercent;
    /// The local address of outgoing connections.
    InEffect bind_source_addr: Option<String> = None, Text;
    /// A mark on the listening sockets, for routing and filtering rules.
    InEffect socket_mark_id: u32 = 0, Integer(0, u32::MAX as i64), IMMUTABLE;
    /// How many keys the server remembers for client-side caches; 0 is no limit.
    InEffect tracking_table_max_keys: usize = 1_000_000, Integer(0, LONG_MAX);
    /// Connections accepted in one turn of the loop.
    Ignored(OWN_BATCHING) max_new_connections_per_cycle: usize = 10, Integer(1, 1000);
    /// TLS connections accepted in one turn of the loop.
    Ignored(OWN_BATCHING) max_new_tls_connections_per_cycle: usize = 1, Integer(1, 1000);
    /// Pipelined commands parsed ahead of the one that is running.
    Ignored(OWN_BATCHING) lookahead: usize = 16, Integer(1, INT_MAX);
    /// Commands whose keys are prefetched together.
    Ignored(OWN_BATCHING) prefetch_batch_max_size: usize = 16, Integer(0, 128), HIDDEN;
}}}
