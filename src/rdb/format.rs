//! The numbers that the format gives to things.

use crc_fast::{CrcAlgorithm, Digest};

use super::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

impl Version {
    pub const FIRST_WITH_CHECKSUM: Self = Self(5);
    /// The last that Redis and Valkey have in common.
    pub const REDIS_7_2: Self = Self(11);
    pub const REDIS_7_4: Self = Self(12);
    pub const REDIS_8_8: Self = Self(14);
    pub const VALKEY_9: Self = Self(80);

    pub fn readable(number: u16) -> Result<Self, Cause> {
        let is_known = number <= Self::REDIS_8_8.0 || number == Self::VALKEY_9.0;
        if is_known { Ok(Self(number)) } else { Err(Cause::Version(number)) }
    }
}

pub fn new_crc() -> Digest {
    Digest::new(CrcAlgorithm::Crc64Redis)
}

/// What stands in the place of the checksum when none was computed.
pub const NO_CHECKSUM: u64 = 0;

/// The first byte of a length, or of a string that is not simply a length and bytes.
///
/// ```text
/// 00llllll                 01llllll llllllll         10000000 l: u32        10000001 l: u64    big-endian
/// 11000000 x: i8           11000001 x: i16           11000010 x: i32                           little-endian
/// 11000011 compressed length, length, LZF
/// ```
pub mod lead {
    pub const LENGTH_14: u8 = 0x40;
    pub const LENGTH_32: u8 = 0x80;
    pub const LENGTH_64: u8 = 0x81;
    pub const INTEGER_8: u8 = 0xc0;
    pub const INTEGER_16: u8 = 0xc1;
    pub const INTEGER_32: u8 = 0xc2;
    pub const LZF: u8 = 0xc3;
}

/// The first byte of whatever in a snapshot is not a key.
pub mod opcode {
    /// In Valkey, a slot that is being imported.
    pub const KEY_METADATA: u8 = 243;
    pub const SLOT_SIZES: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const DRAFT_FUNCTION: u8 = 246;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE_SECONDS: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const DATABASE_SIZES: u8 = 251;
    pub const DEADLINE_MILLIS: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// The types of values. A draft is a layout that only release candidates wrote.
pub mod tag {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const SORTED_SET_TEXT_SCORES: u8 = 3;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const DRAFT_MODULE: u8 = 6;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const SORTED_SET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_OF_ZIPLISTS: u8 = 14;
    pub const STREAM: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const SORTED_SET_LISTPACK: u8 = 17;
    pub const LIST_OF_NODES: u8 = 18;
    pub const STREAM_WITH_COUNTERS: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    pub const STREAM_WITH_ACTIVITY: u8 = 21;
    /// Valkey uses the same number for a layout of its own.
    pub const DRAFT_HASH_WITH_DEADLINES: u8 = 22;
    pub const DRAFT_HASH_TRIPLES: u8 = 23;
    pub const HASH_WITH_DEADLINES: u8 = 24;
    pub const HASH_TRIPLES: u8 = 25;
    pub const STREAM_WITH_PRODUCERS: u8 = 26;
    pub const STREAM_WITH_HAND_BACKS: u8 = 27;
    pub const ARRAY: u8 = 28;
}

/// What a node of a list holds.
pub mod node {
    pub const ONE_ELEMENT: u64 = 1;
    pub const LISTPACK: u64 = 2;
}

/// What an element of an array holds.
pub mod cell {
    pub const TEXT: u64 = 0;
    pub const INTEGER: u64 = 1;
    pub const FLOAT: u64 = 2;
    pub const SHORT_TEXT: u64 = 3;
}
