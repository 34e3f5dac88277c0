//! TLS, on `rustls`.

mod client;
mod settings;
mod subject;

use std::io::{self, BufRead, ErrorKind, IoSlice, Write};
use std::sync::Arc;

pub use client::client_session;
use rustls::{Connection, ServerConfig, ServerConnection};
pub use settings::{TlsError, server_config};

/// The encryption of one connection. It does no I/O itself.
pub struct Session {
    connection: Connection,
    has_given_name: bool,
}

impl Session {
    pub fn new(config: Arc<ServerConfig>) -> Result<Box<Self>, rustls::Error> {
        ServerConnection::new(config).map(|connection| Self::over(connection.into()))
    }

    fn over(connection: Connection) -> Box<Self> {
        Box::new(Self { connection, has_given_name: false })
    }

    /// Decrypts all that it can, so that no request waits here for an event that will not come.
    /// Returns whether the other side has said that it will send no more.
    pub fn decrypt(&mut self, mut received: &[u8], plain: &mut Vec<u8>) -> io::Result<bool> {
        while !received.is_empty() {
            self.connection.read_tls(&mut received)?;
            let state = self
                .connection
                .process_new_packets()
                .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
            let mut reader = self.connection.reader();
            plain.reserve_exact(state.plaintext_bytes_to_read());
            while let Ok(chunk @ [_, ..]) = reader.fill_buf() {
                let len = chunk.len();
                plain.extend_from_slice(chunk);
                reader.consume(len);
            }
            if state.peer_has_closed() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The common name in the client's certificate: once, when the handshake has proved it.
    pub fn take_certified_name(&mut self) -> Option<Box<[u8]>> {
        if self.connection.is_handshaking() || std::mem::replace(&mut self.has_given_name, true) {
            return None;
        }
        subject::common_name(self.connection.peer_certificates()?.first()?)
    }

    /// Whether records are waiting for the socket.
    pub fn has_unsent(&self) -> bool {
        self.connection.wants_write()
    }

    /// Encrypts and sends, as far as `socket` allows, and returns how much of `pieces` it has taken.
    pub fn send(&mut self, pieces: &[IoSlice], mut socket: impl Write) -> io::Result<usize> {
        let (mut pieces, mut taken) = (pieces.to_vec(), 0);
        let mut rest = &mut pieces[..];
        loop {
            while self.connection.wants_write() {
                if self.connection.write_tls(&mut socket)? == 0 {
                    return Ok(taken);
                }
            }
            match self.connection.writer().write_vectored(rest)? {
                0 => return Ok(taken),
                count => {
                    IoSlice::advance_slices(&mut rest, count);
                    taken += count;
                }
            }
        }
    }

    /// Tells the other side that the end of the stream is meant.
    pub fn close(&mut self, socket: impl Write) {
        self.connection.send_close_notify();
        _ = self.send(&[], socket);
    }
}
