//! The open end of the log: writing to it, and syncing it.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::reader::seal;
use crate::engine::Offset;
use crate::sys::{UnixMillis, Urgency, Worker};

const KEPT_BUFFER_BYTES_MAX: usize = 1 << 20;

/// Progress is measured in offsets of the write stream, which carry on from one file to the next.
pub struct Appender {
    file: Arc<File>,
    /// Whole batches, of which the first `written_bytes` are in the file.
    buffer: Vec<u8>,
    written_bytes: usize,
    pub file_bytes: u64,
    pub accepted: Offset,
    pub written: Offset,
    last_timestamp: Option<i64>,
}

impl Appender {
    /// `file` has `file_bytes` in it and is positioned at its end.
    pub fn new(file: File, file_bytes: u64, at: Offset) -> Self {
        let file = Arc::new(file);
        Self {
            file,
            buffer: Vec::new(),
            written_bytes: 0,
            file_bytes,
            accepted: at,
            written: at,
            last_timestamp: None,
        }
    }

    pub fn buffered_bytes(&self) -> usize {
        self.buffer.len() - self.written_bytes
    }

    /// Adds a batch of the write stream, which ends at `end`. With a time, it says when that was.
    pub fn accept(&mut self, batch: &[u8], end: Offset, time: Option<UnixMillis>) {
        let start = self.buffer.len();
        if let Some(seconds) = time.map(|time| time.0 / 1000)
            && self.last_timestamp.replace(seconds) != Some(seconds)
        {
            self.buffer.extend(format!("#TS:{seconds}\r\n").as_bytes());
        }
        self.buffer.extend_from_slice(batch);
        let seal = seal(&self.buffer[start..]);
        self.buffer.extend(seal.as_bytes());
        self.accepted = end;
    }

    /// After an error it can be called again, and goes on from the byte at which it stopped.
    pub fn write(&mut self) -> io::Result<()> {
        while self.buffered_bytes() > 0 {
            match (&*self.file).write(&self.buffer[self.written_bytes..]) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => {
                    (self.written_bytes, self.file_bytes) =
                        (self.written_bytes + count, self.file_bytes + count as u64)
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.buffer.clear();
        self.buffer.shrink_to(KEPT_BUFFER_BYTES_MAX);
        (self.written_bytes, self.written) = (0, self.accepted);
        Ok(())
    }
}

/// Syncs files, on the spot or on a thread that does nothing else.
pub struct Syncer {
    thread: Worker,
    outcome: Arc<Mutex<Option<io::Result<Offset>>>>,
    pub is_busy: bool,
    pub last_started: UnixMillis,
    /// All of the stream before this is on the disk.
    pub synced: Offset,
}

impl Syncer {
    pub fn new() -> Self {
        let (thread, outcome) = (Worker::new("aof_fsync", Urgency::Normal), Arc::default());
        Self { thread, outcome, is_busy: false, last_started: UnixMillis(0), synced: Offset::default() }
    }

    pub fn sync(&mut self, appender: &Appender) -> io::Result<()> {
        appender.file.sync_data()?;
        // The kernel reports a failure once, so the thread's sync may have been the one to get it.
        while self.is_busy && !self.collect()? {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        self.synced = appender.written;
        Ok(())
    }

    /// It must not be busy.
    pub fn start(&mut self, appender: &Appender, now: UnixMillis) {
        let (file, written, outcome) =
            (Arc::clone(&appender.file), appender.written, Arc::clone(&self.outcome));
        (self.is_busy, self.last_started) = (true, now);
        self.thread.run(move || {
            let synced = file.sync_data().map(|()| written);
            *outcome.lock().unwrap_or_else(PoisonError::into_inner) = Some(synced);
        });
    }

    /// Takes note of the thread's sync, and says whether one has ended.
    pub fn collect(&mut self) -> io::Result<bool> {
        let Some(outcome) = self.outcome.lock().unwrap_or_else(PoisonError::into_inner).take() else {
            return Ok(false);
        };
        self.is_busy = false;
        self.synced = self.synced.max(outcome?);
        Ok(true)
    }
}
