//! What has arrived from a client while it was blocked.

use std::collections::VecDeque;

use super::request::OwnedRequest;
use crate::resp::ProtocolError;

pub(super) type Arrival = Result<OwnedRequest, ProtocolError>;

/// One word while it is empty, as it is for nearly every client.
#[derive(Default)]
pub(super) struct Backlog(Option<Box<Queue>>);

#[derive(Default)]
struct Queue {
    arrivals: VecDeque<Arrival>,
    bytes: usize,
}

impl Backlog {
    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |queue| queue.bytes)
    }

    pub fn push_back(&mut self, arrival: Arrival) {
        self.room_for(&arrival).push_back(arrival);
    }

    pub fn push_front(&mut self, arrival: Arrival) {
        self.room_for(&arrival).push_front(arrival);
    }

    pub fn pop_front(&mut self) -> Option<Arrival> {
        let mut queue = self.0.take()?;
        let arrival = queue.arrivals.pop_front()?;
        queue.bytes -= size(&arrival);
        self.0 = Some(queue).filter(|queue| !queue.arrivals.is_empty());
        Some(arrival)
    }

    fn room_for(&mut self, arrival: &Arrival) -> &mut VecDeque<Arrival> {
        let queue = self.0.get_or_insert_default();
        queue.bytes += size(arrival);
        &mut queue.arrivals
    }
}

fn size(arrival: &Arrival) -> usize {
    arrival.as_ref().map_or(0, OwnedRequest::size)
}
