//! TLS, on `rustls`.

mod client;
mod settings;

use std::io::{self, BufRead, ErrorKind, IoSlice, Write};
use std::sync::Arc;

pub use client::client_session;
use rustls::{Connection, ServerConfig, ServerConnection};
pub use settings::{TlsError, server_config};

/// The encryption of one connection. It does no I/O itself.
pub struct Session(Connection);

impl Session {
    pub fn new(config: Arc<ServerConfig>) -> Result<Box<Self>, rustls::Error> {
        ServerConnection::new(config).map(|connection| Box::new(Self(connection.into())))
    }

    /// Decrypts all that it can, so that no request waits here for an event that will not come.
    /// Returns whether the other side has said that it will send no more.
    pub fn decrypt(&mut self, mut received: &[u8], plain: &mut Vec<u8>) -> io::Result<bool> {
        while !received.is_empty() {
            self.0.read_tls(&mut received)?;
            let state = self
                .0
                .process_new_packets()
                .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
            let mut reader = self.0.reader();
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

    /// Whether records are waiting for the socket.
    pub fn has_unsent(&self) -> bool {
        self.0.wants_write()
    }

    /// Encrypts and sends, as far as `socket` allows, and returns how much of `pieces` it has taken.
    pub fn send(&mut self, pieces: &[IoSlice], mut socket: impl Write) -> io::Result<usize> {
        let (mut pieces, mut taken) = (pieces.to_vec(), 0);
        let mut rest = &mut pieces[..];
        loop {
            while self.0.wants_write() {
                if self.0.write_tls(&mut socket)? == 0 {
                    return Ok(taken);
                }
            }
            match self.0.writer().write_vectored(rest)? {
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
        self.0.send_close_notify();
        _ = self.send(&[], socket);
    }
}
