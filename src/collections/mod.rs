//! The data structures under the values. Nothing here knows of commands, RESP or settings.

pub mod bits;
mod blob;
mod buffer;
pub mod dict;
mod element;
pub mod footprint;
mod glob;
pub mod intset;
mod key;
pub mod listpack;
pub mod lzf;
mod prefix_map;
pub mod quicklist;
mod sds;
mod sift;
pub mod skiplist;
pub mod subsequence;
mod vectors;

pub use blob::Blob;
pub use buffer::Buffer;
pub use dict::Dict;
pub use element::{Digits, Element, parse_integer};
pub use glob::Glob;
pub use intset::Intset;
pub use key::{Hasher, Key, KeyHash};
pub use listpack::{End, Listpack};
pub use prefix_map::PrefixMap;
pub use quicklist::Quicklist;
pub use sds::Sds;
pub use sift::{Candidate, sifted};
pub use skiplist::SortedSet;
pub use vectors::Vectors;
