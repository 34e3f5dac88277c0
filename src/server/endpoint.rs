//! What the command thread shares with a connection's lane: the socket, and gauges for `CLIENT LIST`.

use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use socket2::Socket;

use super::outbox::Outbox;
use crate::engine::{Traffic, Vitals};
use crate::resp::Input;

pub struct Endpoint {
    pub socket: Socket,
    pub meter: Meter,
    input_bytes: AtomicUsize,
    input_capacity: AtomicUsize,
    unsent_bytes: AtomicUsize,
    unsent_shared_bytes: AtomicUsize,
    unsent_replies: AtomicUsize,
    output_memory: AtomicUsize,
}

impl Endpoint {
    pub fn new(socket: Socket) -> Self {
        let [input_bytes, input_capacity, unsent_bytes, unsent_shared_bytes, unsent_replies, output_memory] =
            Default::default();
        let meter = Meter::default();
        Self {
            socket,
            meter,
            input_bytes,
            input_capacity,
            unsent_bytes,
            unsent_shared_bytes,
            unsent_replies,
            output_memory,
        }
    }

    #[inline]
    pub fn show_input(&self, input: Option<&Input>) {
        self.input_bytes.store(input.map_or(0, Input::pending_bytes), Relaxed);
        self.input_capacity.store(input.map_or(0, Input::capacity), Relaxed);
    }

    #[inline]
    pub fn show_output(&self, outbox: &Outbox) {
        self.unsent_bytes.store(outbox.len(), Relaxed);
        self.unsent_shared_bytes.store(outbox.shared_len(), Relaxed);
        self.unsent_replies.store(outbox.reply_count(), Relaxed);
        self.output_memory.store(outbox.memory_bytes(), Relaxed);
    }

    pub fn vitals(&self, io_thread: usize) -> Vitals {
        let Traffic { reads, bytes_in, bytes_out, .. } = self.meter.add_to(Traffic::default());
        Vitals {
            descriptor: Some(self.socket.as_raw_fd()),
            io_thread,
            reads,
            bytes_in,
            bytes_out,
            input_bytes: self.input_bytes.load(Relaxed),
            input_capacity: self.input_capacity.load(Relaxed),
            unsent_bytes: self.unsent_bytes.load(Relaxed),
            unsent_shared_bytes: self.unsent_shared_bytes.load(Relaxed),
            unsent_replies: self.unsent_replies.load(Relaxed),
            output_memory: self.output_memory.load(Relaxed),
        }
    }
}

/// The traffic of a connection or of a whole lane. The lane's thread counts, and the command thread reads.
#[derive(Default)]
pub struct Meter {
    reads: AtomicU64,
    writes: AtomicU64,
    bytes_in: AtomicU64,
    bytes_out: AtomicU64,
}

impl Meter {
    pub fn add_to(&self, total: Traffic) -> Traffic {
        Traffic {
            reads: total.reads + self.reads.load(Relaxed),
            writes: total.writes + self.writes.load(Relaxed),
            bytes_in: total.bytes_in + self.bytes_in.load(Relaxed),
            bytes_out: total.bytes_out + self.bytes_out.load(Relaxed),
        }
    }

    pub fn count_read(&self, bytes: usize) {
        add(&self.reads, 1);
        add(&self.bytes_in, bytes);
    }

    pub fn count_write(&self, bytes: usize) {
        add(&self.writes, 1);
        add(&self.bytes_out, bytes);
    }
}

/// With one writer, a load and a store do, and are cheaper than an atomic addition.
fn add(counter: &AtomicU64, amount: usize) {
    counter.store(counter.load(Relaxed) + amount as u64, Relaxed);
}
