//! How little a client may make the server hold before it has logged in.
//!
//! Requests are parsed ahead as usual, since `AUTH` and a large write may come in one packet. Each is
//! judged when its turn comes, and so is the unfinished one after the last.

use crate::config::OutputLimit;
use crate::resp::{ProtocolError, Unfinished};

const ARGUMENTS_MAX: usize = 10;
const ARGUMENT_BYTES_MAX: usize = 16 * 1024;
/// One long password, and the rest of a `HELLO`.
const UNFINISHED_BYTES_MAX: usize = ARGUMENT_BYTES_MAX + 1024;
pub const OUTPUT_LIMIT: OutputLimit = OutputLimit { hard: 16 * 1024, soft: 0, soft_seconds: 0 };

pub fn check_request(args: &[&[u8]]) -> Result<(), ProtocolError> {
    check(args.len(), args.iter().all(|arg| arg.len() <= ARGUMENT_BYTES_MAX))
}

pub fn check_unfinished(request: Unfinished) -> Result<(), ProtocolError> {
    check(request.arguments, request.bytes <= UNFINISHED_BYTES_MAX)
}

fn check(arguments: usize, is_short: bool) -> Result<(), ProtocolError> {
    if arguments > ARGUMENTS_MAX {
        return Err(ProtocolError::StrangersCount);
    }
    if is_short { Ok(()) } else { Err(ProtocolError::StrangersLength) }
}
