//! One client's socket, with what is on its way in and out.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Interest, Registry};
use rustix::net::{SendAncillaryBuffer, SendFlags};
use socket2::Socket;

use super::Source;
use super::outbox::Outbox;
use super::tls::Session;
use crate::engine::{Batch, ClientId, Departure, Ending, Output, Traffic};
use crate::resp::Input;
use crate::sys;

const ENCRYPTED_READ_BYTES: usize = 64 * 1024;

/// Whether a read may find something. Events are edge-triggered, so this is all that remembers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readable {
    No,
    /// Until a read comes up short.
    Yes,
    /// The peer has closed, and no further event will come.
    UntilEnd,
}

impl Readable {
    #[inline]
    pub fn notice(&mut self, event: &Event) {
        if event.is_read_closed() || event.is_error() {
            *self = Self::UntilEnd;
        } else if event.is_readable() {
            *self = Self::Yes.max(*self);
        }
    }

    /// Reads once. The end of the connection is an error.
    #[inline(always)]
    pub fn receive(
        &mut self,
        socket: &Socket,
        buffer: &mut Vec<u8>,
        room: usize,
        meter: &Meter,
    ) -> io::Result<()> {
        match sys::receive(socket, buffer, room) {
            Ok(0) => return Err(ErrorKind::ConnectionAborted.into()),
            Ok(count) => {
                meter.count_read(count);
                // A short read has drained the socket, so a second one would only say so.
                if count < room && *self == Self::Yes {
                    *self = Self::No;
                }
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => *self = Self::No,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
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
    tls: Option<Box<Session>>,
    pub readable: Readable,
    pub buffer: Buffer,
    /// Whether it is in its lane's queue for a read.
    pub is_queued: bool,
    outbox: Outbox,
    /// Writability is asked for only while the socket is full, since each change is a system call.
    interest: Interest,
    ends_after_replies: bool,
    wants_receipt: bool,
}

impl Connection {
    pub fn new(
        id: ClientId,
        socket: Arc<Socket>,
        tls: Option<Box<Session>>,
        registry: &Registry,
    ) -> io::Result<Self> {
        let interest = Interest::READABLE;
        registry.register(&mut SourceFd(&socket.as_raw_fd()), Source::Connection(id).into(), interest)?;
        Ok(Self {
            id,
            socket,
            tls,
            readable: Readable::No,
            buffer: Buffer::None,
            is_queued: false,
            outbox: Outbox::default(),
            interest,
            ends_after_replies: false,
            wants_receipt: false,
        })
    }

    /// Reads once. An error means that the connection is over.
    pub fn read(
        &mut self,
        input: &mut Input,
        encrypted: &mut Vec<u8>,
        registry: &Registry,
        meter: &Meter,
    ) -> Result<(), Departure> {
        let (buffer, room) = input.room();
        if self.tls.is_none() {
            return self.readable.receive(&self.socket, buffer, room, meter).or(Err(Departure::Closed));
        }
        encrypted.clear();
        encrypted.reserve(ENCRYPTED_READ_BYTES);
        self.readable
            .receive(&self.socket, encrypted, ENCRYPTED_READ_BYTES, meter)
            .or(Err(Departure::Closed))?;
        let tls = self.tls.as_mut().expect("it was there a moment ago");
        if tls.decrypt(encrypted, buffer).map_err(|_| Departure::Closed)? {
            // What came before is still to be run, and the next read is to find the end.
            _ = self.socket.shutdown(Shutdown::Read);
            self.readable = Readable::UntilEnd;
        }
        if tls.has_unsent() { self.flush(registry, meter) } else { Ok(()) }
    }

    pub fn send(&mut self, output: Output, registry: &Registry, meter: &Meter) -> Result<(), Departure> {
        if output.ending == Some(Ending::AtOnce) {
            return Err(Departure::Closed);
        }
        self.ends_after_replies = output.ending.is_some();
        self.wants_receipt |= output.wants_receipt;
        self.outbox.push(output.reply);
        if self.outbox.exceeds(output.limit) {
            return Err(Departure::OutputLimit);
        }
        if self.interest.is_writable() { Ok(()) } else { self.flush(registry, meter) }
    }

    pub fn flush(&mut self, registry: &Registry, meter: &Meter) -> Result<(), Departure> {
        let mut wire = Wire { socket: &self.socket, meter };
        let written = match &mut self.tls {
            None => self.outbox.flush(|pieces| wire.write_vectored(pieces)),
            Some(tls) => tls.send(&[], wire).and_then(|_| self.outbox.flush(|pieces| tls.send(pieces, wire))),
        };
        let is_drained = self.outbox.is_empty() && self.tls.as_ref().is_none_or(|tls| !tls.has_unsent());
        if written.is_err() || self.ends_after_replies && is_drained {
            return Err(Departure::Closed);
        }
        let interest = if is_drained { Interest::READABLE } else { Interest::READABLE | Interest::WRITABLE };
        if std::mem::replace(&mut self.interest, interest) != interest {
            let token = Source::Connection(self.id).into();
            registry
                .reregister(&mut SourceFd(&self.socket.as_raw_fd()), token, interest)
                .map_err(|_| Departure::Closed)?;
        }
        Ok(())
    }

    /// True once for each receipt that is wanted, when all has left.
    #[inline]
    pub fn take_receipt(&mut self) -> bool {
        self.wants_receipt && self.outbox.is_empty() && std::mem::take(&mut self.wants_receipt)
    }

    /// The socket itself closes when the command thread lets go of it too.
    pub fn close(self, registry: &Registry, meter: &Meter) {
        if let Some(mut tls) = self.tls {
            tls.close(Wire { socket: &self.socket, meter });
        }
        _ = registry.deregister(&mut SourceFd(&self.socket.as_raw_fd()));
    }
}

/// A socket whose writes are counted, and take nothing when it is full.
#[derive(Clone, Copy)]
pub struct Wire<'a> {
    pub socket: &'a Socket,
    pub meter: &'a Meter,
}

impl Write for Wire<'_> {
    #[inline]
    fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        write(self.socket, pieces).inspect(|&count| self.meter.count_write(count))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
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
