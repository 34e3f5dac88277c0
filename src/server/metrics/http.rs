//! Just enough HTTP to serve one page: one request to a connection, within fixed limits.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll};
use socket2::Socket;

use crate::server::Source;

/// One more closes the oldest, so that idle connections cannot shut a scraper out.
const CONNECTIONS_MAX: usize = 8;
const REQUEST_BYTES_MAX: u64 = 8 << 10;
/// For the request and the response together.
const PATIENCE: Duration = Duration::from_secs(10);

struct Exchange {
    socket: Socket,
    deadline: Instant,
    request: Vec<u8>,
    /// What is left to send, once the request is whole.
    response: Option<Vec<u8>>,
}

/// Serves until an event from [`Source::Signal`]. `page` gives `None` if the server is stopping.
pub fn serve(mut poll: Poll, listeners: Vec<Socket>, mut page: impl FnMut() -> Option<String>) {
    let (mut events, mut exchanges) = (Events::with_capacity(64), VecDeque::<Exchange>::new());
    loop {
        let timeout =
            exchanges.front().map(|oldest| oldest.deadline.saturating_duration_since(Instant::now()));
        // Only a signal can make it fail. There are few sockets, so each is tried whatever the event.
        _ = poll.poll(&mut events, timeout);
        if events.iter().any(|event| event.token() == Source::Signal.into() && event.is_read_closed()) {
            return;
        }
        let mut goes_on = |exchange: &mut Exchange| {
            let waits = exchange.advance(&mut page).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
            waits && Instant::now() < exchange.deadline
        };
        exchanges.retain_mut(&mut goes_on);
        for listener in &listeners {
            while let Ok((socket, _)) = listener.accept() {
                exchanges.extend(
                    Exchange::new(socket, &poll).ok().and_then(|mut new| goes_on(&mut new).then_some(new)),
                );
                exchanges.drain(..exchanges.len().saturating_sub(CONNECTIONS_MAX));
            }
        }
    }
}

impl Exchange {
    fn new(socket: Socket, poll: &Poll) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        poll.registry().register(&mut SourceFd(&socket.as_raw_fd()), Source::Scrape.into(), interest)?;
        Ok(Self { socket, deadline: Instant::now() + PATIENCE, request: Vec::new(), response: None })
    }

    /// Goes as far as the socket allows.
    fn advance(&mut self, page: impl FnOnce() -> Option<String>) -> io::Result<()> {
        let response = match &mut self.response {
            Some(response) => response,
            None => {
                let room = REQUEST_BYTES_MAX - self.request.len() as u64;
                let read = (&self.socket).take(room).read_to_end(&mut self.request);
                if !is_whole(&self.request) {
                    read?;
                }
                self.response.insert(respond(&self.request, page))
            }
        };
        while !response.is_empty() {
            let sent = self.socket.write(response)?;
            response.drain(..sent);
        }
        Ok(())
    }
}

fn is_whole(request: &[u8]) -> bool {
    [&b"\n\r\n"[..], b"\n\n"].iter().any(|end| memchr::memmem::find(request, end).is_some())
}

fn respond(request: &[u8], page: impl FnOnce() -> Option<String>) -> Vec<u8> {
    let mut words = request.split(|byte| b" ?".contains(byte));
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let outcome = match (method, path) {
        _ if !is_whole(request) => Err("400 Bad Request"),
        (b"GET" | b"HEAD", b"/metrics") => page().ok_or("503 Service Unavailable"),
        (b"GET" | b"HEAD", _) => Err("404 Not Found"),
        _ => Err("501 Not Implemented"),
    };
    let (status, body) = match outcome {
        Ok(page) => ("200 OK", page),
        Err(status) => (
            status,
            format!("This port serves GET /metrics, in requests of up to {REQUEST_BYTES_MAX} bytes.\n"),
        ),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    (head + if method == b"HEAD" { "" } else { &body }).into()
}
