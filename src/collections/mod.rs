//! The data structures under the values. Nothing here knows of commands, RESP or settings.

mod blob;
mod buffer;
mod element;
mod glob;

pub use blob::Blob;
pub use buffer::Buffer;
pub use element::{Digits, Element, parse_integer};
pub use glob::Glob;
pub mod dict;
mod key;
mod sds;
pub use dict::Dict;
pub use key::{Hasher, Key, KeyHash};
pub use sds::Sds;
