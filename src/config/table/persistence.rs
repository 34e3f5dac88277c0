//! Snapshots and the append-only log.

#[rustfmt::skip]
macro_rules! persistence { ($($earlier:tt)*) => { rows! { $($earlier)*
    /// When to write a snapshot: after so many seconds, if there are so many changes.
    InEffect save: Vec<SavePoint> = SavePoint::DEFAULTS.into(), Words;
    /// The snapshot's file name, in `dir`.
    InEffect dbfilename: PathBuf = "dump.rdb".into(), Text => snapshot_name, PROTECTED;
    /// Refuse writes while the last snapshot has failed.
    InEffect stop_writes_on_bgsave_error: bool = true, YesNo;
    /// Compress strings in snapshots.
    InEffect rdbcompression: bool = true, YesNo;
    /// Write and verify the checksum of snapshots.
    InEffect rdbchecksum: bool = true, YesNo, IMMUTABLE;
    /// Flush a snapshot to disk bit by bit as it is written.
    InEffect rdb_save_incremental_fsync: bool = true, YesNo;
    /// Whose serialised values are checked in depth as they load.
    Ignored(ALWAYS_CHECKED) sanitize_dump_payload: PayloadChecks = PayloadChecks::No, OneOf;
    /// For tests: microseconds to wait after saving each key.
    InEffect rdb_key_save_delay: i32 = 0, Integer(-INT_MAX - 1, INT_MAX), HIDDEN;
    /// For tests: microseconds to wait after loading each key.
    InEffect key_load_delay: i32 = 0, Integer(-INT_MAX - 1, INT_MAX), HIDDEN;
    /// Bytes loaded between turns of answering clients.
    Ignored(OWN_BATCHING) loading_process_events_interval_bytes: usize = 512 << 10, Integer(1024, INT_MAX), HIDDEN;
    /// Record every write in the append-only log.
    InEffect appendonly: bool = false, YesNo;
    /// The start of the names of the log's files.
    InEffect appendfilename: PathBuf = "appendonly.aof".into(), Text => log_name, IMMUTABLE;
    /// The directory of the log's files, in `dir`.
    InEffect appenddirname: PathBuf = "appendonlydir".into(), Text => log_directory_name, IMMUTABLE;
    /// How often the log is flushed to disk.
    InEffect appendfsync: AppendFsync = AppendFsync::EverySecond, OneOf;
    /// Skip those flushes while a snapshot or a rewrite is under way.
    InEffect no_appendfsync_on_rewrite: bool = false, YesNo;
    /// The growth, in percent, at which the log is rewritten; 0 never rewrites.
    InEffect auto_aof_rewrite_percentage: u32 = 100, Integer(0, INT_MAX);
    /// The size below which the log is not rewritten.
    InEffect auto_aof_rewrite_min_size: usize = 64 << 20, Size(0, SIZE_MAX);
    /// Flush a rewritten log to disk bit by bit as it is written.
    InEffect aof_rewrite_incremental_fsync: bool = true, YesNo;
    /// Load a log whose last command is cut short.
    InEffect aof_load_truncated: bool = true, YesNo;
    /// The most bytes of a damaged end that loading may drop from the log.
    InEffect aof_load_corrupt_tail_max_size: usize = 0, Integer(0, LONG_MAX);
    /// Start a rewritten log with a snapshot instead of commands.
    InEffect aof_use_rdb_preamble: bool = true, YesNo;
    /// Note the time in the log.
    InEffect aof_timestamp_enabled: bool = false, YesNo;
    /// For tests: keep the files that a rewrite has replaced.
    InEffect aof_disable_auto_gc: bool = false, YesNo, HIDDEN;
}}}
