//! The data structures under the values. Nothing here knows of commands, RESP or settings.

mod blob;
mod buffer;
mod element;

pub use blob::Blob;
pub use buffer::Buffer;
pub use element::{Digits, Element, parse_integer};
