//! A replica's connection to its primary. The command thread drives it, and never waits for it.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Interest, Registry};
use socket2::{Domain, Socket, Type};

use super::Source;
use super::connection::{Readable, Wire};
use super::endpoint::Meter;
use super::tls::{self, Session};
use crate::config::{Config, PrimaryAddress};
use crate::engine::{self, Peer};
use crate::sys;

/// For each address of the primary.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Uplink {
    registry: Registry,
    state: State,
    readable: Readable,
    tls: Option<Box<Session>>,
    encrypted: Vec<u8>,
    unsent: Vec<u8>,
    pub meter: Meter,
}

enum State {
    Closed(io::Error),
    /// Looking a name up can only block, so a thread does that and connects. Its end rings the bell.
    Connecting {
        outcome: Receiver<io::Result<(Socket, SocketAddr)>>,
        _bell: UnixStream,
    },
    Open(Socket, SocketAddr),
}

impl Uplink {
    pub fn new(registry: Registry) -> Self {
        let (tls, encrypted, unsent, meter) = Default::default();
        Self {
            registry,
            state: State::Closed(ErrorKind::NotConnected.into()),
            readable: Readable::No,
            tls,
            encrypted,
            unsent,
            meter,
        }
    }

    pub fn notice(&mut self, event: &Event) {
        self.readable.notice(event);
        if event.is_writable() {
            self.flush();
        }
    }

    /// Makes the loop turn when `source` has news.
    pub fn wake_for(&self, source: BorrowedFd) -> io::Result<()> {
        self.registry.register(&mut SourceFd(&source.as_raw_fd()), Source::Mail.into(), Interest::READABLE)
    }

    fn start(&mut self, address: &PrimaryAddress, config: &Config) -> io::Result<State> {
        if config.tls_replication {
            self.tls = Some(tls::client_session(config, &address.host).map_err(io::Error::other)?);
        }
        let ((sender, outcome), (bell, clapper)) = (mpsc::channel(), UnixStream::pair()?);
        self.wake_for(bell.as_fd())?;
        let (address, source) = (address.clone(), config.bind_source_addr.clone());
        sys::spawn("connect", move || {
            // Either fails only if the connection is no longer wanted.
            _ = sender.send(connect(&address, source.as_deref()));
            _ = super::connection::write(&clapper.into(), &[IoSlice::new(b"!")]);
        })?;
        Ok(State::Connecting { outcome, _bell: bell })
    }

    fn finish_connecting(&mut self) {
        let State::Connecting { outcome, .. } = &self.state else { return };
        let connected = match outcome.try_recv() {
            Ok(connected) => connected,
            Err(TryRecvError::Empty) => return,
            Err(TryRecvError::Disconnected) => Err(ErrorKind::ConnectionAborted.into()),
        };
        let opened = connected.and_then(|(socket, address)| {
            let interest = Interest::READABLE | Interest::WRITABLE;
            self.registry.register(&mut SourceFd(&socket.as_raw_fd()), Source::Uplink.into(), interest)?;
            Ok(State::Open(socket, address))
        });
        (self.state, self.readable) = (opened.unwrap_or_else(State::Closed), Readable::No);
        self.flush();
    }

    /// A socket that cannot be written says so when it is read, after all that has come on it.
    fn flush(&mut self) {
        let State::Open(socket, _) = &self.state else { return };
        let mut wire = Wire { socket, meters: &[&self.meter] };
        let written = match &mut self.tls {
            Some(tls) => tls.send(&[IoSlice::new(&self.unsent)], wire),
            None if self.unsent.is_empty() => return,
            None => wire.write(&self.unsent),
        };
        self.unsent.drain(..written.unwrap_or(self.unsent.len()));
    }

    fn read(&mut self, buffer: &mut Vec<u8>, room: usize) -> io::Result<()> {
        let State::Open(socket, _) = &self.state else { return Ok(()) };
        let Some(tls) = &mut self.tls else {
            return self.readable.receive(socket, buffer, room, &[&self.meter]);
        };
        self.encrypted.clear();
        self.encrypted.reserve(room);
        self.readable.receive(socket, &mut self.encrypted, room, &[&self.meter])?;
        let decrypted = tls.decrypt(&self.encrypted, buffer);
        if matches!(decrypted, Ok(true)) {
            _ = socket.shutdown(std::net::Shutdown::Read);
            self.readable = Readable::UntilEnd;
        }
        self.flush();
        decrypted.map(drop)
    }
}

impl engine::Uplink for Uplink {
    fn open(&mut self, address: &PrimaryAddress, config: &Config) {
        self.close();
        self.state = self.start(address, config).unwrap_or_else(State::Closed);
    }

    fn close(&mut self) {
        if let State::Open(socket, _) =
            std::mem::replace(&mut self.state, State::Closed(ErrorKind::NotConnected.into()))
        {
            self.tls.iter_mut().for_each(|tls| tls.close(Wire { socket: &socket, meters: &[&self.meter] }));
            _ = self.registry.deregister(&mut SourceFd(&socket.as_raw_fd()));
        }
        (self.tls, self.encrypted, self.unsent) = Default::default();
    }

    fn peer(&self) -> Option<Peer> {
        if let State::Open(_, address) = self.state { Some(Peer::Tcp(address)) } else { None }
    }

    fn send(&mut self, bytes: &[u8]) {
        self.unsent.extend_from_slice(bytes);
        self.flush();
    }

    fn receive(&mut self, buffer: &mut Vec<u8>, room: usize) -> io::Result<usize> {
        self.finish_connecting();
        let start = buffer.len();
        // A read may bring only a part of a TLS record.
        while matches!(self.state, State::Open(..)) && self.readable != Readable::No && buffer.len() == start
        {
            self.read(buffer, room)?;
        }
        match &self.state {
            State::Closed(error) => Err(io::Error::new(error.kind(), error.to_string())),
            _ => Ok(buffer.len() - start),
        }
    }
}

fn connect(primary: &PrimaryAddress, source: Option<&str>) -> io::Result<(Socket, SocketAddr)> {
    let source: Option<IpAddr> = source
        .map(str::parse)
        .transpose()
        .map_err(|_| io::Error::other("'bind-source-addr' is not an address"))?;
    let open = |address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        source.map_or(Ok(()), |source| socket.bind(&SocketAddr::new(source, 0).into()))?;
        socket.connect_timeout(&address.into(), CONNECT_TIMEOUT)?;
        socket.set_tcp_nodelay(true)?;
        socket.set_nonblocking(true)?;
        Ok((socket, address))
    };
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in (primary.host.as_str(), primary.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_: io::Error| open(address));
    }
    outcome
}
