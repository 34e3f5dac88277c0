//! Requests for another server, which the host delivers while everything else waits.

use std::time::Duration;

use crate::resp::Reply;

pub struct Errand<'a> {
    /// As a client gave them.
    pub host: &'a [u8],
    pub port: &'a [u8],
    /// For connecting, and for each wait afterwards.
    pub timeout: Duration,
    /// Each is sent only if nothing in the one before was refused.
    pub rounds: &'a mut [Round],
}

/// Requests that are sent together, and that are each answered with `OK` or an error.
#[derive(Default)]
pub struct Round {
    pub requests: Reply,
    pub count: usize,
    /// Those that have arrived. A refusal has its text.
    pub replies: Vec<Result<(), Vec<u8>>>,
}

impl Round {
    pub fn add(&mut self, request: &[&[u8]]) {
        self.requests.bulks(request);
        self.count += 1;
    }

    pub fn first_refusal(&self) -> Option<&[u8]> {
        self.replies.iter().find_map(|reply| reply.as_ref().err()).map(Vec::as_slice)
    }
}

/// What was under way when the connection failed or the time ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breakdown {
    Connecting,
    Writing,
    Reading,
}
