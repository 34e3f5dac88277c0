//! The settings that decide how values are encoded.

use super::array::Slicing;
use super::stream;
use crate::collections::Hasher;
use crate::collections::quicklist::{NodeLimit, Packing};
use crate::config::Config;

/// Given to every write that may change a value's encoding.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// For the dicts that packed values turn into.
    pub hasher: Hasher,
    pub list: Packing,
    /// An element this long is never added to a node of a quicklist. Only `DEBUG` lowers it.
    pub list_new_node_bytes: usize,
    pub hash: PackedLimit,
    pub set: PackedLimit,
    pub intset_entries: usize,
    pub sorted_set: PackedLimit,
    pub array: Slicing,
    pub stream_node: stream::NodeLimit,
    /// For new streams.
    pub stream_retention: stream::Retention,
}

/// The most that a collection may hold and still be one listpack.
#[derive(Clone, Copy, Debug)]
pub struct PackedLimit {
    pub entries: usize,
    pub element_bytes: usize,
}

impl PackedLimit {
    /// Keeps a listpack well within what its header can state, whatever the settings.
    const BYTES_MAX: usize = 1 << 30;

    /// Whether a listpack of `bytes` may take an element of `element_bytes`, and then have `entries`.
    #[inline]
    pub fn allows(self, entries: usize, element_bytes: usize, bytes: usize) -> bool {
        entries <= self.entries
            && element_bytes <= self.element_bytes
            && bytes + element_bytes <= Self::BYTES_MAX
    }
}

impl Tuning {
    pub fn new(config: &Config, hasher: Hasher) -> Self {
        let packed = |entries, element_bytes| PackedLimit { entries, element_bytes };
        Self {
            hasher,
            list: Packing {
                limit: NodeLimit::from_setting(config.list_max_listpack_size.into()),
                compress_depth: config.list_compress_depth,
            },
            list_new_node_bytes: usize::MAX,
            hash: packed(config.hash_max_listpack_entries, config.hash_max_listpack_value),
            set: packed(config.set_max_listpack_entries, config.set_max_listpack_value),
            intset_entries: config.set_max_intset_entries,
            sorted_set: packed(config.zset_max_listpack_entries, config.zset_max_listpack_value),
            array: Slicing {
                size: config.array_slice_size,
                sparse_max: config.array_sparse_kmax,
                sparse_min: config.array_sparse_kmin,
            },
            stream_node: stream::NodeLimit::from_settings(
                config.stream_node_max_bytes,
                config.stream_node_max_entries,
            ),
            stream_retention: stream::Retention {
                seconds: config.stream_idmp_duration,
                records_per_producer: config.stream_idmp_maxsize,
            },
        }
    }
}
