//! Reading a snapshot from another server as it arrives, on a thread.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use super::delay_setting;
use super::files::Draft;
use super::transfer::empty_keyspace;
use super::unpacking::{Contents, Keep};
use crate::config::Config;
use crate::engine::Context;
use crate::keyspace::Keyspace;
use crate::rdb;
use crate::sys;
use crate::value::Tuning;

/// How far the thread may fall behind before the sender has to wait.
const QUEUED_BYTES_MAX: usize = 2 << 20;
const FILE_BUFFER_BYTES: usize = 256 * 1024;
/// A stream has no size to hold a count of keys against.
const CREDIBLE_KEYS: u64 = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Into a keyspace of its own.
    Load,
    /// Check it, and keep it in a file.
    Spool,
}

/// Dropping it stops the thread, which frees what it has built.
pub struct Intake {
    method: Method,
    input: Option<Sender<Vec<u8>>>,
    output: Receiver<Result<(Keyspace, Contents), String>>,
    shared: Arc<Shared>,
    spool: Option<Draft>,
}

#[derive(Default)]
struct Shared {
    queued_bytes: AtomicUsize,
    key_delay_micros: AtomicI32,
    is_abandoned: AtomicBool,
}

/// A snapshot that has proved good.
pub struct Received {
    pub method: Method,
    /// Empty if it has only been spooled.
    pub keyspace: Keyspace,
    pub contents: Contents,
    pub(super) spool: Option<Draft>,
}

/// The thread's side.
struct Work {
    keyspace: Keyspace,
    tuning: Tuning,
    shared: Arc<Shared>,
}

impl Intake {
    pub fn start<S>(context: &mut Context<S>, method: Method) -> io::Result<Self> {
        let create = || Draft::create_unique(&context.core.config.dir, "temp-sync", "rdb");
        let spool = (method == Method::Spool).then(create).transpose()?;
        let copy = spool.as_ref().map(|spool| spool.file.try_clone()).transpose()?;
        let ((sender, pieces), is_durable) = (mpsc::channel(), !context.core.config.save.is_empty());
        let mut intake = Self::spawn(context, method, spool, move |work| {
            let mut input =
                Pieces { pieces, current: Vec::new(), at: 0, copy, shared: Arc::clone(&work.shared) };
            let read = work.read(&mut input, if method == Method::Load { Keep::All } else { Keep::None })?;
            input.finish(is_durable).map(|()| read).map_err(|error| error.to_string())
        });
        intake.input = Some(sender);
        Ok(intake)
    }

    /// Frees what `spooled.keyspace` has been given, and then loads the file.
    pub fn load_spool<S>(context: &mut Context<S>, spooled: Received) -> Self {
        let Received { keyspace: old, spool, .. } = spooled;
        let file = spool.as_ref().expect("it has been spooled").reopen();
        Self::spawn(context, Method::Load, spool, move |work| {
            drop(old);
            let file = file.map_err(|error| error.to_string())?;
            work.read(BufReader::with_capacity(FILE_BUFFER_BYTES, file), Keep::All)
        })
    }

    fn spawn<S>(
        context: &mut Context<S>,
        method: Method,
        spool: Option<Draft>,
        job: impl FnOnce(Work) -> Result<(Keyspace, Contents), String> + Send + 'static,
    ) -> Self {
        let ((sender, output), arena) = (mpsc::channel(), sys::Arena::of_this_thread());
        let intake = Self { method, input: None, output, shared: Arc::default(), spool };
        intake.follow_settings(&context.core.config);
        let work = Work {
            keyspace: empty_keyspace(context),
            tuning: context.core.tuning,
            shared: Arc::clone(&intake.shared),
        };
        // If there is no thread, the sender is dropped, and that is the outcome.
        _ = sys::spawn("sync_load", move || {
            arena.enter();
            _ = sender.send(job(work));
        });
        intake
    }

    pub fn method(&self) -> Method {
        self.method
    }

    pub fn follow_settings(&self, config: &Config) {
        self.shared.key_delay_micros.store(config.key_load_delay, Relaxed);
    }

    pub fn has_room(&self) -> bool {
        self.shared.queued_bytes.load(Relaxed) < QUEUED_BYTES_MAX
    }

    pub fn supply(&mut self, bytes: Vec<u8>) {
        self.shared.queued_bytes.fetch_add(bytes.len(), Relaxed);
        // A thread that has stopped listening has an outcome.
        _ = self.input.as_ref().map(|input| input.send(bytes));
    }

    pub fn end_input(&mut self) {
        self.input = None;
    }

    /// How it went, if it is over within `patience`.
    pub fn outcome(&mut self, patience: Duration) -> Option<Result<Received, String>> {
        let outcome = match self.output.recv_timeout(patience) {
            Ok(outcome) => outcome,
            Err(RecvTimeoutError::Timeout) => return None,
            Err(RecvTimeoutError::Disconnected) => Err("the thread that reads it has failed".into()),
        };
        Some(outcome.map(|(keyspace, contents)| Received {
            method: self.method,
            keyspace,
            contents,
            spool: self.spool.take(),
        }))
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        self.shared.is_abandoned.store(true, Relaxed);
    }
}

impl Work {
    fn read(mut self, input: impl BufRead, keep: Keep) -> Result<(Keyspace, Contents), String> {
        let mut reader = rdb::Reader::new(input, &self.tuning).map_err(|error| error.to_string())?;
        let mut contents = Contents { credible_keys: CREDIBLE_KEYS, ..Contents::default() };
        while !self.shared.is_abandoned.load(Relaxed) {
            let micros = if keep == Keep::None { 0 } else { self.shared.key_delay_micros.load(Relaxed) };
            if !contents.load_group(&mut reader, &mut self.keyspace, keep, delay_setting(micros))? {
                return Ok((self.keyspace, contents));
            }
            sys::settle_heap_balance();
        }
        Err("it is no longer wanted".into())
    }
}

/// What the command thread supplies, as a stream. It ends when that hangs up.
struct Pieces {
    pieces: Receiver<Vec<u8>>,
    current: Vec<u8>,
    at: usize,
    copy: Option<File>,
    shared: Arc<Shared>,
}

impl Pieces {
    /// A copy that is to become the snapshot on disk is synced here, where no client waits for it.
    fn finish(mut self, is_durable: bool) -> io::Result<()> {
        if !self.fill_buf()?.is_empty() {
            return Err(io::Error::other("more follows the end of the data"));
        }
        self.copy.filter(|_| is_durable).map_or(Ok(()), |file| file.sync_all())
    }

    #[cold]
    fn await_more(&mut self) -> io::Result<()> {
        while self.at == self.current.len()
            && let Ok(piece) = self.pieces.recv()
        {
            self.shared.queued_bytes.fetch_sub(piece.len(), Relaxed);
            self.copy.iter_mut().try_for_each(|file| file.write_all(&piece))?;
            (self.current, self.at) = (piece, 0);
        }
        Ok(())
    }
}

impl BufRead for Pieces {
    #[inline(always)]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.at == self.current.len() {
            self.await_more()?;
        }
        Ok(&self.current[self.at..])
    }

    fn consume(&mut self, amount: usize) {
        self.at += amount;
    }
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|&count| self.consume(count))
    }
}
