//! One client's socket, with what is on its way in and out.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Interest, Registry};
use rustix::net::{SendAncillaryBuffer, SendFlags};
use socket2::Socket;

use super::Source;
use super::endpoint::{Endpoint, Meter};
use super::outbox::Outbox;
use super::tls::Session;
use crate::engine::{Batch, ClientId, Departure, Ending, Output};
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
        meters: &[&Meter],
    ) -> io::Result<()> {
        match sys::receive(socket, buffer, room) {
            Ok(0) => return Err(ErrorKind::ConnectionAborted.into()),
            Ok(count) => {
                meters.iter().for_each(|meter| meter.count_read(count));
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
    pub endpoint: Arc<Endpoint>,
    tls: Option<Box<Session>>,
    /// Until a batch says otherwise.
    pub is_stranger: bool,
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
        endpoint: Arc<Endpoint>,
        tls: Option<Box<Session>>,
        registry: &Registry,
    ) -> io::Result<Self> {
        let interest = Interest::READABLE;
        registry.register(
            &mut SourceFd(&endpoint.socket.as_raw_fd()),
            Source::Connection(id).into(),
            interest,
        )?;
        Ok(Self {
            id,
            endpoint,
            tls,
            is_stranger: true,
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
        batch: &mut Batch,
        encrypted: &mut Vec<u8>,
        registry: &Registry,
        meter: &Meter,
    ) -> Result<(), Departure> {
        let ((buffer, room), Endpoint { socket, meter: own_meter, .. }) =
            (batch.input.room(), &*self.endpoint);
        if self.tls.is_none() {
            return self
                .readable
                .receive(socket, buffer, room, &[meter, own_meter])
                .or(Err(Departure::Closed));
        }
        encrypted.clear();
        encrypted.reserve(ENCRYPTED_READ_BYTES);
        self.readable
            .receive(socket, encrypted, ENCRYPTED_READ_BYTES, &[meter, own_meter])
            .or(Err(Departure::Closed))?;
        let tls = self.tls.as_mut().expect("it was there a moment ago");
        if tls.decrypt(encrypted, buffer).map_err(|_| Departure::Closed)? {
            // What came before is still to be run, and the next read is to find the end.
            _ = self.endpoint.socket.shutdown(Shutdown::Read);
            self.readable = Readable::UntilEnd;
        }
        batch.certified_name = tls.take_certified_name();
        if tls.has_unsent() { self.flush(registry, meter) } else { Ok(()) }
    }

    pub fn send(&mut self, output: Output, registry: &Registry, meter: &Meter) -> Result<(), Departure> {
        if output.ending == Some(Ending::AtOnce) {
            return Err(Departure::Closed);
        }
        self.ends_after_replies = output.ending.is_some();
        self.wants_receipt |= output.wants_receipt;
        self.outbox.is_held = output.is_held;
        self.outbox.push(output.reply);
        if self.outbox.exceeds(output.limit) {
            return Err(Departure::OutputLimit);
        }
        if self.interest.is_writable() {
            self.endpoint.show_output(&self.outbox);
        } else {
            self.flush(registry, meter)?;
        }
        if output.ending == Some(Ending::AfterOneWrite) { Err(Departure::Closed) } else { Ok(()) }
    }

    pub fn flush(&mut self, registry: &Registry, meter: &Meter) -> Result<(), Departure> {
        let mut wire = Wire { socket: &self.endpoint.socket, meters: &[meter, &self.endpoint.meter] };
        let written = match &mut self.tls {
            None => self.outbox.flush(|pieces| wire.write_vectored(pieces)),
            Some(tls) => tls.send(&[], wire).and_then(|_| self.outbox.flush(|pieces| tls.send(pieces, wire))),
        };
        self.endpoint.show_output(&self.outbox);
        let is_full = self.outbox.has_work() || self.tls.as_ref().is_some_and(|tls| tls.has_unsent());
        if written.is_err() || self.ends_after_replies && !is_full && self.outbox.is_empty() {
            return Err(Departure::Closed);
        }
        let interest = if is_full { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
        if std::mem::replace(&mut self.interest, interest) != interest {
            let token = Source::Connection(self.id).into();
            registry
                .reregister(&mut SourceFd(&self.endpoint.socket.as_raw_fd()), token, interest)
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
            tls.close(Wire { socket: &self.endpoint.socket, meters: &[meter, &self.endpoint.meter] });
        }
        _ = registry.deregister(&mut SourceFd(&self.endpoint.socket.as_raw_fd()));
    }
}

/// A socket whose writes are counted, and take nothing when it is full.
#[derive(Clone, Copy)]
pub struct Wire<'a> {
    pub socket: &'a Socket,
    pub meters: &'a [&'a Meter],
}

impl Write for Wire<'_> {
    #[inline]
    fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        let count = write(self.socket, pieces)?;
        self.meters.iter().for_each(|meter| meter.count_write(count));
        Ok(count)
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
