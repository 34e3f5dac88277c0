//! One server's side of the comparison.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::check::Check;
use super::generator::Command;
use super::inspection;
use super::manner::{MARK_CHANNEL, Manner};
use crate::order::Unordered;
use crate::support::{Client, Program, Reply, Server, encode};

/// The settings that the grammars lower, with their defaults.
const THRESHOLDS: [(&str, &str); 14] = [
    ("list-max-listpack-size", "-2"),
    ("list-compress-depth", "0"),
    ("hash-max-listpack-entries", "512"),
    ("hash-max-listpack-value", "64"),
    ("set-max-intset-entries", "512"),
    ("set-max-listpack-entries", "128"),
    ("set-max-listpack-value", "64"),
    ("zset-max-listpack-entries", "128"),
    ("zset-max-listpack-value", "64"),
    ("hll-sparse-max-bytes", "3000"),
    ("stream-node-max-entries", "100"),
    ("stream-node-max-bytes", "4096"),
    ("stream-idmp-maxsize", "100"),
    ("array-slice-size", "4096"),
];
/// In a command, this stands for what the server's own last `DUMP` gave.
const PAYLOAD: &[u8] = b"@payload";
const SCAN_PAGES_MAX: usize = 10_000;

pub struct Session {
    program: Program,
    server: Server,
    client: Client,
    payload: Vec<u8>,
    /// Subscribed to all keyspace events.
    listener: Client,
    pub manner: Manner,
}

impl Session {
    pub fn start(program: Program) -> Self {
        Self::start_with(program, &[])
    }

    pub fn start_with(program: Program, arguments: &[&str]) -> Self {
        let server = Server::start(&program, &[&["--enable-debug-command", "yes"], arguments].concat());
        let mut listener = server.connect();
        listener.call(&["PSUBSCRIBE", "__*"]);
        Self {
            program,
            client: server.connect(),
            listener,
            manner: Manner::Plain,
            payload: Vec::new(),
            server,
        }
    }

    /// Empties the server, and puts back the protocol, the database and the thresholds.
    pub fn reset(&mut self) {
        let mut requests =
            [encode(&["HELLO", "2"]), encode(&["SELECT", "0"]), encode(&["FLUSHALL"])].concat();
        requests.extend(THRESHOLDS.iter().flat_map(|(name, value)| encode(&["CONFIG", "SET", name, value])));
        let events = if self.manner == Manner::Announced { "KEAnmocSTIV" } else { "" };
        requests.extend(encode(&["CONFIG", "SET", "notify-keyspace-events", events]));
        if self.client.send_raw(&requests).and_then(|()| self.read(4 + THRESHOLDS.len())).is_err() {
            panic!("the server fails to reset:\n{}", self.server.log());
        }
    }

    /// One observation for each command. If the server crashes or hangs, says how, and starts another.
    pub fn run(&mut self, commands: &[&Command]) -> Result<Vec<Reply>, String> {
        let mut observations = Vec::new();
        // What follows a scan or a `DUMP` depends on its reply, so it ends a pipeline.
        let mut pipelines = commands
            .split_inclusive(|command| matches!(Check::of(command), Check::Scan { .. } | Check::Payload));
        let result = pipelines.try_for_each(|pipeline| self.run_pipeline(pipeline, &mut observations));
        match result.and_then(|()| self.confirm_in_step()) {
            Ok(()) => Ok(observations),
            Err(error) => {
                let log = self.server.log();
                let last_words = log.split_once("Ready to accept connections").map_or(log, |(_, rest)| rest);
                let failure = format!("{error}; its log goes on: {last_words:.1000}");
                *self = Self { manner: self.manner, ..Self::start(self.program.clone()) };
                Err(failure)
            }
        }
    }

    fn run_pipeline(&mut self, commands: &[&Command], observations: &mut Vec<Reply>) -> io::Result<()> {
        let plan = |&command| (command, Check::of(command), Check::of(command).probes(command));
        let plans: Vec<(&Command, _, _)> = commands.iter().map(plan).collect();
        let mut requests = Vec::new();
        for (command, _, [before, after]) in &plans {
            let sent = self.manner.wrap(command);
            before.iter().chain(&sent).chain(after).for_each(|command| requests.extend(self.encode(command)));
        }
        self.client.send_raw(&requests)?;
        for (command, check, [before, after]) in plans {
            let (before, replies) = (self.read(before.len())?, self.read(self.manner.wrap(command).len())?);
            let (was_wrapped, after) = (replies.len() > 1, self.read(after.len())?);
            let reply = self.manner.unwrap(replies);
            if matches!(check, Check::Payload) {
                self.payload = reply.bytes().into();
            }
            observations.push(match check {
                _ if was_wrapped && self.manner == Manner::Announced => self.events_between_marks(command)?,
                Check::Scan { cursor, order } => self.finish_scan(command.clone(), cursor, order, reply)?,
                _ => check.observe(command, &before, reply, &after),
            });
        }
        Ok(())
    }

    fn encode(&self, command: &Command) -> Vec<u8> {
        encode(
            &command
                .iter()
                .map(|word| if word == PAYLOAD { &self.payload } else { word })
                .collect::<Vec<_>>(),
        )
    }

    fn events_between_marks(&mut self, command: &Command) -> io::Result<Reply> {
        // Which keys `SORT` looks up, and in what order, is its own business.
        let sorts = command[0].to_ascii_uppercase().starts_with(b"SORT");
        let mut until_mark = || -> io::Result<Vec<u8>> {
            let mut text = Vec::new();
            loop {
                match &self.listener.read()?.items()[..] {
                    [_, _, channel, _] if channel.bytes() == MARK_CHANNEL => return Ok(text),
                    [_, _, channel, message]
                        if sorts && [channel, message].iter().any(|it| it.bytes().ends_with(b"keymiss")) => {}
                    // When the sweep comes is up to the clock.
                    [_, _, channel, message]
                        if channel.bytes().ends_with(b":expired") || message.bytes() == b"expired" => {}
                    [_, _, channel, message] => {
                        text.extend([channel.bytes(), b" ", message.bytes(), b"; "].concat())
                    }
                    _ => return Err(io::Error::other("a subscriber gets something that is not a message")),
                }
            }
        };
        let text = until_mark().and_then(|_| until_mark())?;
        Ok(Reply { raw: [format!("${}\r\n", text.len()).as_bytes(), &text, b"\r\n"].concat() })
    }

    /// Follows the cursor from `reply` on, and gives all that the pages hold as one sorted array.
    fn finish_scan(
        &mut self,
        mut command: Command,
        cursor: usize,
        order: Unordered,
        mut reply: Reply,
    ) -> io::Result<Reply> {
        let width = if matches!(order, Unordered::Pairs) { 2 } else { 1 };
        let mut found = BTreeSet::new();
        for _ in 0..SCAN_PAGES_MAX {
            let [next, page] = &reply.items()[..] else { return Ok(reply) };
            if [reply.kind(), next.kind(), page.kind()] != *b"*$*" {
                return Ok(reply);
            }
            found.extend(page.items().chunks(width).map(<[Reply]>::to_vec));
            if next.bytes() == b"0" {
                let mut raw = format!("*{}\r\n", found.len() * width).into_bytes();
                raw.extend(found.iter().flatten().flat_map(|item| &item.raw));
                return Ok(Reply { raw });
            }
            command[cursor] = next.bytes().into();
            self.client.send_raw(&encode(&command))?;
            reply = self.client.read()?;
        }
        Err(io::Error::other("a scan does not end"))
    }

    fn confirm_in_step(&mut self) -> io::Result<()> {
        self.client.send_raw(&encode(&["ECHO", "in step"]))?;
        match self.client.read()?.bytes() {
            b"in step" => Ok(()),
            _ => Err(io::Error::other("it sends more replies than there were commands")),
        }
    }

    fn read(&mut self, count: usize) -> io::Result<Vec<Reply>> {
        (0..count).map(|_| self.client.read()).collect()
    }

    pub fn directory(&self) -> &Path {
        self.server.directory()
    }

    pub fn client(&mut self) -> &mut Client {
        &mut self.client
    }

    pub fn inspection(&mut self) -> Vec<Command> {
        inspection(|command| self.client.call(command))
    }
}
