//! The keyspace, its encodings and its memory.

#[rustfmt::skip]
macro_rules! data { ($($earlier:tt)*) => { rows! { $($earlier)*
    /// How many databases `SELECT` can choose from.
    InEffect databases: usize = 16, Integer(1, 65_536), IMMUTABLE;
    /// The most fields in a packed hash.
    InEffect hash_max_listpack_entries or "hash-max-ziplist-entries": usize = 512, Integer(0, LONG_MAX);
    /// The longest field or value in a packed hash.
    InEffect hash_max_listpack_value or "hash-max-ziplist-value": usize = 64, Size(0, SIZE_MAX);
    /// The most members in a set that is stored as integers.
    InEffect set_max_intset_entries: usize = 512, Integer(0, LONG_MAX);
    /// The most members in a packed set.
    InEffect set_max_listpack_entries: usize = 128, Integer(0, LONG_MAX);
    /// The longest member of a packed set.
    InEffect set_max_listpack_value: usize = 64, Integer(0, LONG_MAX);
    /// The most members in a packed sorted set.
    InEffect zset_max_listpack_entries or "zset-max-ziplist-entries": usize = 128, Integer(0, LONG_MAX);
    /// The longest member of a packed sorted set.
    InEffect zset_max_listpack_value or "zset-max-ziplist-value": usize = 64, Size(0, SIZE_MAX);
    /// The most elements in one node of a list; or -1 to -5 for nodes of 4, 8, 16, 32 or 64 KB.
    InEffect list_max_listpack_size or "list-max-ziplist-size": i32 = -2, Integer(-INT_MAX - 1, INT_MAX);
    /// Nodes left uncompressed at each end of a list; 0 compresses none.
    InEffect list_compress_depth: usize = 0, Integer(0, INT_MAX);
    /// The most bytes in one node of a stream; 0 is no limit.
    InEffect stream_node_max_bytes: usize = 4096, Size(0, SIZE_MAX);
    /// The most entries in one node of a stream; 0 is no limit.
    InEffect stream_node_max_entries: usize = 100, Integer(0, LONG_MAX);
    /// Seconds for which a stream remembers an idempotent add.
    InEffect stream_idmp_duration: u64 = 100, Integer(1, 86_400);
    /// Idempotent adds that a stream remembers for each producer.
    InEffect stream_idmp_maxsize: usize = 100, Integer(1, 10_000);
    /// The size past which a HyperLogLog becomes dense.
    InEffect hll_sparse_max_bytes: usize = 3000, Size(0, SIZE_MAX);
    /// Positions in one slice of an array: a power of two.
    InEffect array_slice_size: usize = 4096, Integer(256, 65_536) => slice_size;
    /// The most elements in a sparse slice of an array; 0 keeps all slices dense.
    InEffect array_sparse_kmax: usize = 10, Integer(0, 256) => sparse_max;
    /// The count at which a dense slice becomes sparse again.
    InEffect array_sparse_kmin: usize = 5, Integer(0, 256) => sparse_min;
    /// The changes to keys that are published as events.
    InEffect notify_keyspace_events: KeyspaceEvents = KeyspaceEvents::empty(), EventLetters;
    /// The memory past which keys are evicted or writes refused; 0 is no limit.
    InEffect maxmemory: usize = 0, Size(0, u64::MAX);
    /// Which keys are evicted.
    InEffect maxmemory_policy: MaxmemoryPolicy = MaxmemoryPolicy::NoEviction, OneOf;
    /// Keys compared for each eviction.
    InEffect maxmemory_samples: usize = 5, Integer(1, 64);
    /// How long eviction may hold up commands; 100 is as long as it takes.
    InEffect maxmemory_eviction_tenacity: u32 = 10, Integer(0, 100);
    /// The higher this is, the more uses it takes to raise a key's LFU counter.
    InEffect lfu_log_factor: u32 = 10, Integer(0, INT_MAX);
    /// Idle minutes that take one off a key's LFU counter; 0 never does.
    InEffect lfu_decay_time: u64 = 1, Integer(0, INT_MAX);
    /// Free evicted values in the background.
    InEffect lazyfree_lazy_eviction: bool = true, YesNo;
    /// Free expired values in the background.
    InEffect lazyfree_lazy_expire: bool = true, YesNo;
    /// Free overwritten values in the background.
    InEffect lazyfree_lazy_server_del: bool = true, YesNo;
    /// Make `DEL` act as `UNLINK`.
    InEffect lazyfree_lazy_user_del: bool = true, YesNo;
    /// Make `ASYNC` the default of the flush commands.
    InEffect lazyfree_lazy_user_flush: bool = true, YesNo;
    /// Let `SCAN` and `RANDOMKEY` delete expired keys inside a transaction or script.
    Ignored(NO_CLUSTER) lazyexpire_nested_arbitrary_keys: bool = true, YesNo, HIDDEN;
    /// Keep histograms of the memory that keys take.
    InEffect key_memory_histograms: bool = false, YesNo;
    /// Move values in the background to give fragmented memory back.
    InEffect activedefrag: bool = false, YesNo;
    /// Wasted memory below which nothing is moved.
    InEffect active_defrag_ignore_bytes: usize = 100 << 20, Size(1, SIZE_MAX);
    /// The percentage of waste at which moving starts.
    InEffect active_defrag_threshold_lower: u32 = 10, Integer(0, 1000);
    /// The percentage of waste at which moving works hardest.
    InEffect active_defrag_threshold_upper: u32 = 100, Integer(0, 1000);
    /// The percentage of CPU spent on moving when it starts.
    InEffect active_defrag_cycle_min: u32 = 1, Integer(1, 99);
    /// The percentage of CPU spent on moving at its hardest.
    InEffect active_defrag_cycle_max: u32 = 25, Integer(1, 99);
    /// The most elements of one collection that are moved in a single step.
    InEffect active_defrag_max_scan_fields: usize = 1000, Integer(1, LONG_MAX);
    /// Let an allocator thread return unused memory to the system.
    InEffect jemalloc_bg_thread: bool = true, YesNo;
    /// Turn transparent huge pages off for the process.
    Ignored(HUGE_PAGES) disable_thp: bool = true, YesNo, IMMUTABLE;
    /// Finish resizing hash tables in the background.
    Ignored("Kermes grows a table one segment at a time, leaving nothing to finish") activerehashing: bool = true, YesNo;
    /// How hard to search for expired keys.
    Ignored("Kermes finds the keys that are due without sampling") active_expire_effort: u32 = 1, Integer(1, 10);
}}}
