//! One client's socket, with what is on its way in and out.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mio::unix::SourceFd;
use mio::{Interest, Registry};
use rustix::net::{SendAncillaryBuffer, SendFlags};
use socket2::Socket;

use super::Source;
use super::outbox::Outbox;
use crate::engine::{Batch, ClientId, Departure, Ending, Output, Traffic};
use crate::resp::Input;
use crate::sys;

/// Whether a read may find something. Events are edge-triggered, so this is all that remembers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readable {
    No,
    /// Until a read comes up short.
    Yes,
    /// The peer has closed, and no further event will come.
    UntilEnd,
}

/// Where a connection's input buffer is.
pub enum Buffer {
    /// An idle connection holds none.
    None,
    /// It holds the start of a request.
    Here(Box<Batch>),
    /// The engine has it, and nothing is read until it comes back.
    Lent,
}

pub struct Connection {
    id: ClientId,
    /// The command thread has it too, to ask whether a blocked client is still there.
    socket: Arc<Socket>,
    pub readable: Readable,
    pub buffer: Buffer,
    /// Whether it is in its lane's queue for a read.
    pub is_queued: bool,
    outbox: Outbox,
    /// Writability is asked for only while the socket is full, since each change is a system call.
    interest: Interest,
    ends_after_replies: bool,
}

impl Connection {
    pub fn new(id: ClientId, socket: Arc<Socket>, registry: &Registry) -> io::Result<Self> {
        let interest = Interest::READABLE;
        registry.register(&mut SourceFd(&socket.as_raw_fd()), Source::Connection(id).into(), interest)?;
        Ok(Self {
            id,
            socket,
            readable: Readable::No,
            buffer: Buffer::None,
            is_queued: false,
            outbox: Outbox::default(),
            interest,
            ends_after_replies: false,
        })
    }

    /// Reads once. An error means that the connection is over.
    pub fn read(&mut self, input: &mut Input, meter: &Meter) -> Result<(), Departure> {
        let (buffer, room) = input.room();
        match sys::receive(&*self.socket, buffer, room) {
            Ok(0) => return Err(Departure::Closed),
            Ok(count) => {
                meter.count_read(count);
                // A short read has drained the socket, so a second one would only say so.
                if count < room && self.readable == Readable::Yes {
                    self.readable = Readable::No;
                }
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.readable = Readable::No,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(_) => return Err(Departure::Closed),
        }
        Ok(())
    }

    pub fn send(&mut self, output: Output, registry: &Registry, meter: &Meter) -> Result<(), Departure> {
        if output.ending == Some(Ending::AtOnce) {
            return Err(Departure::Closed);
        }
        self.ends_after_replies = output.ending.is_some();
        self.outbox.push(output.reply);
        if self.outbox.exceeds(output.limit) {
            return Err(Departure::OutputLimit);
        }
        if self.interest.is_writable() { Ok(()) } else { self.flush(registry, meter) }
    }

    pub fn flush(&mut self, registry: &Registry, meter: &Meter) -> Result<(), Departure> {
        let written = self
            .outbox
            .flush(|pieces| write(&self.socket, pieces).inspect(|&count| meter.count_write(count)));
        if written.is_err() || self.ends_after_replies && self.outbox.is_empty() {
            return Err(Departure::Closed);
        }
        let interest =
            if self.outbox.is_empty() { Interest::READABLE } else { Interest::READABLE | Interest::WRITABLE };
        if std::mem::replace(&mut self.interest, interest) != interest {
            let token = Source::Connection(self.id).into();
            registry
                .reregister(&mut SourceFd(&self.socket.as_raw_fd()), token, interest)
                .map_err(|_| Departure::Closed)?;
        }
        Ok(())
    }

    /// The socket itself closes when the command thread lets go of it too.
    pub fn close(self, registry: &Registry) {
        _ = registry.deregister(&mut SourceFd(&self.socket.as_raw_fd()));
    }
}

/// Zero if the socket is full.
pub fn write(socket: &Socket, pieces: &[IoSlice]) -> io::Result<usize> {
    #[cfg(not(target_vendor = "apple"))]
    let flags = SendFlags::NOSIGNAL;
    // There, `socket2` has turned the signal off for the whole socket.
    #[cfg(target_vendor = "apple")]
    let flags = SendFlags::empty();

    let sent = rustix::io::retry_on_intr(|| match pieces {
        [only] => rustix::net::send(socket, only, flags),
        _ => rustix::net::sendmsg(socket, pieces, &mut SendAncillaryBuffer::default(), flags),
    });
    if sent == Err(rustix::io::Errno::WOULDBLOCK) { Ok(0) } else { Ok(sent?) }
}

/// One lane's traffic. Its own thread counts, and the command thread reads.
#[derive(Default)]
#[repr(align(64))]
pub struct Meter {
    reads: AtomicU64,
    writes: AtomicU64,
    bytes_in: AtomicU64,
    bytes_out: AtomicU64,
}

impl Meter {
    pub fn add_to(&self, total: Traffic) -> Traffic {
        let read = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        Traffic {
            reads: total.reads + read(&self.reads),
            writes: total.writes + read(&self.writes),
            bytes_in: total.bytes_in + read(&self.bytes_in),
            bytes_out: total.bytes_out + read(&self.bytes_out),
        }
    }

    fn count_read(&self, bytes: usize) {
        add(&self.reads, 1);
        add(&self.bytes_in, bytes);
    }

    fn count_write(&self, bytes: usize) {
        add(&self.writes, 1);
        add(&self.bytes_out, bytes);
    }
}

/// With one writer, a load and a store do, and are cheaper than an atomic addition.
fn add(counter: &AtomicU64, amount: usize) {
    counter.store(counter.load(Ordering::Relaxed) + amount as u64, Ordering::Relaxed);
}
