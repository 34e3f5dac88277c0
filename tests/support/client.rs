use std::io::{self, BufReader, ErrorKind, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use socket2::Socket;

use super::Reply;

const TIMEOUT: Duration = Duration::from_secs(10);

/// A blocking connection that reads both RESP2 and RESP3. Its methods panic on a broken
/// connection or a time-out, but for those that return a `Result`.
pub struct Client {
    pub stream: BufReader<Socket>,
}

impl Client {
    pub fn tcp(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Self::over(stream.into())
    }

    pub fn unix(path: &Path) -> io::Result<Self> {
        Self::over(UnixStream::connect(path)?.into())
    }

    fn over(socket: Socket) -> io::Result<Self> {
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        Ok(Self { stream: BufReader::with_capacity(64 << 10, socket) })
    }

    pub fn send_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)
    }

    /// The next whole reply. A closed connection is `UnexpectedEof`, and a time-out `TimedOut`.
    pub fn read(&mut self) -> io::Result<Reply> {
        Reply::read_from(&mut self.stream).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => io::Error::new(ErrorKind::TimedOut, "no reply came in time"),
            _ => error,
        })
    }

    #[track_caller]
    pub fn call(&mut self, command: &[impl AsRef<[u8]>]) -> Reply {
        self.send_raw(&encode(command)).expect("the server takes a request");
        self.read().expect("the server replies")
    }

    /// One field of `INFO`.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> Option<String> {
        let info = self.call(&["INFO", "everything"]).text();
        info.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
    }
}

/// A command as an array of bulk strings.
pub fn encode(command: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = Vec::with_capacity(128);
    push_header(&mut request, b'*', command.len());
    for argument in command.iter().map(AsRef::as_ref) {
        push_header(&mut request, b'$', argument.len());
        request.extend_from_slice(argument);
        request.extend_from_slice(b"\r\n");
    }
    request
}

fn push_header(request: &mut Vec<u8>, kind: u8, length: usize) {
    request.push(kind);
    request.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
    request.extend_from_slice(b"\r\n");
}
