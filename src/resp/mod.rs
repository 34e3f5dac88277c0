//! The wire format: requests in, replies out, and numbers as text. Nothing here knows of keys.

mod long_double;
mod number;
mod numeral;
mod reply;
mod request;
mod words;

pub use long_double::LongDouble;
pub use number::{FloatText, parse_float, parse_float_laxly, print_fixed_point};
pub use reply::{Mark, Protocol, Reply};
pub use request::{Input, LARGE_BYTES_MIN, Limits, ProtocolError, Unfinished, encoded_len};
pub use words::{UnbalancedQuotes, for_each_word, quote, split_words};

/// A request as a client sends it.
pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = Reply::default();
    request.bulks(words);
    request.into_bytes()
}
