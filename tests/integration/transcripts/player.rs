//! Plays one case against a server, either to check its replies or to record them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{self, ErrorKind};
use std::thread;
use std::time::{Duration, Instant};

use super::format::{Case, Expected, Line, Request, Step};
use crate::support::{Client, Reply, Server};

const AWAIT_LIMIT: Duration = Duration::from_secs(10);
/// How long the recorder gives raw bytes to draw further replies, or to close the connection.
const SETTLING_TIME: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Check,
    Record,
}

#[derive(Default)]
pub struct Outcome {
    /// Line numbers, with what went wrong there.
    pub faults: Vec<(usize, String)>,
    /// The text that replaces a line. It may hold several lines.
    pub edits: BTreeMap<usize, String>,
}

pub fn play(case: &Case, server: &Server, mode: Mode) -> Outcome {
    let mut player =
        Player { server, mode, clients: BTreeMap::new(), current: "a", outcome: Outcome::default() };
    let is_reply = |line: &Line| matches!(line.step, Step::Expect(_));
    for exchange in case.lines.chunk_by(|_, next| is_reply(next)) {
        if let Err(error) = player.exchange(exchange) {
            player.fault(&exchange[0], &exchange[0], &error.to_string());
            return player.outcome;
        }
    }
    if let Some(last) = case.lines.last() {
        player.report_unread(last);
    }
    player.outcome
}

/// Polls `INFO` until `field` has `value`.
pub fn await_info(client: &mut Client, field: &str, value: &str) -> io::Result<()> {
    let deadline = Instant::now() + AWAIT_LIMIT;
    loop {
        match client.info(field) {
            Some(actual) if actual == value => return Ok(()),
            _ if Instant::now() < deadline => thread::sleep(Duration::from_micros(200)),
            actual => return Err(io::Error::other(format!("{field} stays {actual:?}"))),
        }
    }
}

struct Player<'a> {
    server: &'a Server,
    mode: Mode,
    clients: BTreeMap<&'a str, Client>,
    current: &'a str,
    outcome: Outcome,
}

impl<'a> Player<'a> {
    /// Plays one line and the replies listed under it.
    fn exchange(&mut self, lines: &[Line<'a>]) -> io::Result<()> {
        let first = &lines[0];
        for line in lines {
            match &line.step {
                Step::Send(request) => self.client()?.send_raw(&request.bytes)?,
                Step::Expect(expected) => self.expect(first, line, expected)?,
                Step::HangUp => drop(self.clients.remove(self.current)),
                Step::Switch(name) => self.current = name,
                Step::Await { field, value } => {
                    await_info(&mut Client::tcp(self.server.address())?, field, value)?;
                }
            }
        }
        match &first.step {
            Step::Send(request) if request.is_answered_later => {}
            Step::Send(request) if self.mode == Mode::Record => self.record_unlisted(request, lines)?,
            Step::Send(_) if lines.len() == 1 => return Err(io::Error::other("no reply is recorded")),
            _ => {}
        }
        Ok(())
    }

    fn expect(&mut self, cause: &Line, line: &Line, expected: &Expected) -> io::Result<()> {
        let actual = self.receive()?;
        if expected.matches(actual.as_ref()) {
            return Ok(());
        }
        if let (Mode::Record, Expected::Bytes { .. }, Some(reply)) = (self.mode, expected, &actual) {
            let marker = line.text.split_once(' ').map_or(line.text, |(marker, _)| marker);
            self.outcome.edits.insert(line.number, format!("{marker} {reply}"));
        } else {
            let reason = format!("expected {}\n    actual   {}", line.text, as_line(actual.as_ref()));
            self.fault(cause, line, &reason);
        }
        Ok(())
    }

    /// Adds a line for each reply to `request` that `lines` does not list.
    fn record_unlisted(&mut self, request: &Request, lines: &[Line]) -> io::Result<()> {
        let last = &lines[lines.len() - 1];
        if request.is_raw {
            thread::sleep(SETTLING_TIME);
        }
        let mut is_reply_due = lines.len() == 1;
        while is_reply_due || self.clients.get(self.current).is_some_and(has_input) {
            let reply = self.receive()?;
            let text = self.outcome.edits.entry(last.number).or_insert_with(|| last.text.into());
            *text = format!("{text}\n{}", as_line(reply.as_ref()));
            is_reply_due = false;
        }
        Ok(())
    }

    fn report_unread(&mut self, last: &Line) {
        for (name, client) in &self.clients {
            let unread = client.stream.buffer();
            if !unread.is_empty() {
                let reason = format!("connection {name} has more to read: {}", unread.escape_ascii());
                self.outcome.faults.push((last.number, reason));
            }
        }
    }

    /// The next reply, or `None` if the server has closed the connection, whose name is then free again.
    fn receive(&mut self) -> io::Result<Option<Reply>> {
        match self.client()?.read() {
            Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => {
                self.clients.remove(self.current);
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn client(&mut self) -> io::Result<&mut Client> {
        Ok(match self.clients.entry(self.current) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Client::tcp(self.server.address())?),
        })
    }

    fn fault(&mut self, cause: &Line, line: &Line, reason: &str) {
        self.outcome.faults.push((line.number, format!("{}\n    {reason}", cause.text)));
    }
}

/// Whether a read would return at once, with bytes or with the end of the stream.
fn has_input(client: &Client) -> bool {
    let peek = libc::MSG_PEEK | libc::MSG_DONTWAIT;
    let waiting = client.stream.get_ref().recv_with_flags(&mut [std::mem::MaybeUninit::uninit()], peek);
    !client.stream.buffer().is_empty() || !waiting.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

fn as_line(reply: Option<&Reply>) -> String {
    reply.map_or("<!".into(), |reply| format!("< {reply}"))
}
