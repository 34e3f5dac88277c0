//! Loading files, a step at a time, so that clients can be told `LOADING` meanwhile.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::Durable;
use super::log::reader::{LogError, LogReader, Unit};
use super::unpacking::{Contents, KEYS_PER_GROUP, Keep};
use crate::engine::{ClientId, Context, Request, Stats};
use crate::keyspace::{DbIndex, Hold};
use crate::rdb;
use crate::resp::Reply;
use crate::sys::UnixMillis;
use crate::value::Tuning;

const BUFFER_BYTES: usize = 256 * 1024;
/// What a key and its value take in a file, unless both are very short.
const USUAL_KEY_BYTES_MIN: u64 = 16;

/// A file, the offset in it and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{cause}: {}, offset {offset}", path.display())]
pub struct LoadError {
    pub path: PathBuf,
    pub offset: u64,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Snapshot,
    /// A part of the log: an RDB file, commands, or the one followed by the other.
    LogPart,
    /// The same, but this one may have been cut short by a crash.
    LastLogPart,
}

/// Whether loading may change a file, to cut its torn end off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repairs {
    Allowed,
    Forbidden,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LoadStats {
    pub keys_loaded: u64,
    pub keys_expired: u64,
    /// Whether a checksum covers the end of the last file.
    pub is_sealed: bool,
}

enum Source {
    Rdb(Box<rdb::Reader<BufReader<File>>>),
    Commands(Box<LogReader<BufReader<File>>>),
}

struct OpenFile {
    path: PathBuf,
    role: Role,
    len: u64,
    source: Source,
}

pub struct Loader {
    waiting: VecDeque<(PathBuf, Role)>,
    current: Option<OpenFile>,
    repairs: Repairs,
    /// Who replays the commands.
    client: ClientId,
    /// What they count toward, in the place of the server's own statistics.
    replay_stats: Stats,
    pub started: (Instant, UnixMillis),
    pub total_bytes: u64,
    finished_bytes: u64,
    contents: Contents,
}

impl Loader {
    pub(super) fn new<S>(context: &mut Context<S>, files: Vec<(PathBuf, Role)>, repairs: Repairs) -> Self {
        context.db.hold_expiry(Hold::REPLAY, true);
        let total_bytes =
            files.iter().filter_map(|(path, _)| path.metadata().ok()).map(|file| file.len()).sum();
        Self {
            total_bytes,
            waiting: files.into(),
            current: None,
            repairs,
            client: context.add_internal_client(),
            replay_stats: Stats::new(context.table.all().len(), context.core.stats.traffic_baseline),
            started: (Instant::now(), context.db.now()),
            finished_bytes: 0,
            contents: Contents { credible_keys: total_bytes / USUAL_KEY_BYTES_MIN, ..Contents::default() },
        }
    }

    pub fn loaded_bytes(&self) -> u64 {
        self.finished_bytes + self.current.as_ref().map_or(0, OpenFile::offset)
    }

    /// Loads for about `duration`, and says whether it has come to the end.
    pub(super) fn step<S: Durable>(
        &mut self,
        context: &mut Context<S>,
        duration: Duration,
    ) -> Result<bool, LoadError> {
        let (started, selected) = (Instant::now(), context.db.selected());
        context.db.select(context.core.clients[self.client].db);
        std::mem::swap(&mut context.core.stats, &mut self.replay_stats);
        let mut outcome = Ok(false);
        while matches!(outcome, Ok(false)) && started.elapsed() < duration {
            outcome = self.advance(context);
        }
        std::mem::swap(&mut context.core.stats, &mut self.replay_stats);
        context.db.select(selected);
        outcome
    }

    pub(super) fn end<S>(self, context: &mut Context<S>) -> Contents {
        context.remove_client(self.client);
        context.db.hold_expiry(Hold::REPLAY, false);
        self.contents
    }

    fn advance<S: Durable>(&mut self, context: &mut Context<S>) -> Result<bool, LoadError> {
        let Some(mut file) = self.current.take() else {
            let Some((path, role)) = self.waiting.pop_front() else { return Ok(true) };
            let opened = OpenFile::open(path.clone(), role, &context.core.tuning);
            self.current = Some(opened.map_err(|cause| LoadError { path, offset: 0, cause })?);
            context.core.clients[self.client].db = DbIndex::default();
            context.db.select(DbIndex::default());
            return Ok(false);
        };
        let has_more = match &mut file.source {
            Source::Rdb(reader) => self.load_keys(context, reader, file.role),
            Source::Commands(reader) => match self.replay_units(context, reader) {
                Ok(has_more) => Ok(has_more),
                Err(Fault::Log(error)) => self.repair(context, &file, error).map(|()| false),
                Err(Fault::Other(cause)) => Err(cause),
            },
        };
        let fail =
            |file: &OpenFile, cause| LoadError { path: file.path.clone(), offset: file.offset(), cause };
        match (has_more.map_err(|cause| fail(&file, cause))?, &file.source) {
            (true, _) => self.current = Some(file),
            (false, Source::Rdb(_)) if file.role != Role::Snapshot => {
                file.source =
                    file.commands_after_preamble().map_err(|error| fail(&file, error.to_string()))?;
                self.current = Some(file);
            }
            (false, source) => {
                self.contents.stats.is_sealed = matches!(source, Source::Commands(reader) if reader.sealed_offset() == reader.whole_offset());
                self.finished_bytes += file.len;
            }
        }
        Ok(false)
    }

    /// Says whether the file has more.
    fn load_keys<S: Durable>(
        &mut self,
        context: &mut Context<S>,
        reader: &mut rdb::Reader<BufReader<File>>,
        role: Role,
    ) -> Result<bool, String> {
        // The log's later commands may have put a deadline off, and so may a primary's.
        let keep = if role == Role::Snapshot && context.core.config.replicaof.is_none() {
            Keep::Live
        } else {
            Keep::All
        };
        let delay = super::delay_setting(context.core.config.key_load_delay);
        let has_more = self.contents.load_group(reader, context.db, keep, delay)?;
        for source in self.contents.functions.drain(..) {
            S::load_library(context, &source)
                .map_err(|error| String::from_utf8_lossy(error.text()).into_owned())?;
        }
        // Commands follow a part of the log, so what it says of itself does not hold for the data.
        if role != Role::Snapshot {
            self.contents.fields.clear();
        }
        Ok(has_more)
    }

    fn replay_units<S>(
        &self,
        context: &mut Context<S>,
        reader: &mut LogReader<BufReader<File>>,
    ) -> Result<bool, Fault> {
        let (mut reply, delay) = (Reply::default(), super::delay_setting(context.core.config.key_load_delay));
        for _ in 0..if delay.is_zero() { KEYS_PER_GROUP } else { 1 } {
            let Some(unit) = reader.next_unit().map_err(Fault::Log)? else { return Ok(false) };
            self.replay(context, unit, &mut reply).map_err(Fault::Other)?;
        }
        std::thread::sleep(delay);
        Ok(true)
    }

    fn replay<S>(&self, context: &mut Context<S>, unit: &Unit, reply: &mut Reply) -> Result<(), String> {
        unit.try_for_each(|args| {
            let request = Request::replayed(args, context.table);
            let listed = request.command.map(|id| &context.table[id]);
            if listed
                .is_none_or(|listed| listed.flags.only_administers() || !listed.command.accepts(args.len()))
            {
                let name = args[0][..args[0].len().min(128)].escape_ascii();
                return Err(format!("Unknown command '{name}' reading the append only file"));
            }
            let errors = context.core.stats.error_replies;
            reply.clear();
            context.execute_at_once(self.client, request, reply);
            if context.core.stats.error_replies == errors {
                return Ok(());
            }
            // Logs from before Redis 7 hold whole scripts and transactions, failures included.
            let text = reply.take().into_bytes();
            let text = String::from_utf8_lossy(&text);
            let lacks_database = text.trim_end().ends_with("DB index is out of range");
            if args[0].eq_ignore_ascii_case(b"SELECT")
                || lacks_database
                || text.contains("proto-max-bulk-len")
            {
                return Err(format!(
                    "The settings do not allow a command in the append only file ({})",
                    text.trim()
                ));
            }
            if errors == 0 {
                context
                    .core
                    .log
                    .warning(format_args!("A command in the append only file fails: {}", text.trim()));
            }
            Ok(())
        })
    }

    /// Cuts the end off the log if the error and the settings allow that.
    fn repair<S>(&self, context: &Context<S>, file: &OpenFile, error: LogError) -> Result<(), String> {
        let (config, lost) = (&context.core.config, file.len.saturating_sub(file.offset()));
        let remedy = match error {
            _ if file.role != Role::LastLogPart || self.repairs == Repairs::Forbidden => {
                return Err(error.to_string());
            }
            LogError::Torn if config.aof_load_truncated => None,
            LogError::Torn => Some("'aof-load-truncated yes' would cut it off".into()),
            LogError::Format if lost <= config.aof_load_corrupt_tail_max_size as u64 => None,
            LogError::Format => {
                Some(format!("'aof-load-corrupt-tail-max-size {lost}' would cut off all from there"))
            }
            LogError::Checksum => {
                Some("truncating the file at that offset drops the damage and all after it".into())
            }
            LogError::Io(_) => return Err(error.to_string()),
        };
        if let Some(remedy) = remedy {
            return Err(format!("{error} ({remedy})"));
        }
        let cut = OpenOptions::new()
            .write(true)
            .open(&file.path)
            .and_then(|open| open.set_len(file.offset()).and_then(|()| open.sync_all()));
        cut.map_err(|error| format!("Error truncating the append only file: {error}"))?;
        let (path, offset) = (file.path.display(), file.offset());
        let setting = if matches!(error, LogError::Torn) {
            "aof-load-truncated"
        } else {
            "aof-load-corrupt-tail-max-size"
        };
        context.core.log.warning(format_args!(
            "{error}: cut {lost} bytes of corrupt AOF file tail off {path} at offset {offset}; \
             AOF loaded anyway because {setting} is enabled"
        ));
        Ok(())
    }
}

enum Fault {
    Log(LogError),
    Other(String),
}

impl OpenFile {
    fn open(path: PathBuf, role: Role, tuning: &Tuning) -> Result<Self, String> {
        let name = path.file_name().unwrap_or_default().display();
        let describe = |error: io::Error| format!("{name} can't be read: {}", super::describe(&error));
        let file = File::open(&path).map_err(describe)?;
        let len = file.metadata().map_err(describe)?.len();
        let mut input = BufReader::with_capacity(BUFFER_BYTES, file);
        // An RDB file that has been emptied must not pass for a log with no commands.
        let must_be_rdb =
            role == Role::Snapshot || path.extension().is_some_and(|extension| extension == "rdb");
        let source = if must_be_rdb || is_rdb(input.fill_buf().map_err(describe)?) {
            Source::Rdb(Box::new(rdb::Reader::new(input, tuning).map_err(|error| error.cause.to_string())?))
        } else {
            Source::Commands(Box::new(LogReader::new(input, 0)))
        };
        Ok(Self { path, role, len, source })
    }

    fn offset(&self) -> u64 {
        match &self.source {
            Source::Rdb(reader) => reader.offset(),
            Source::Commands(reader) => reader.whole_offset(),
        }
    }

    fn commands_after_preamble(&self) -> io::Result<Source> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset()))?;
        Ok(Source::Commands(Box::new(LogReader::new(
            BufReader::with_capacity(BUFFER_BYTES, file),
            self.offset(),
        ))))
    }
}

pub fn is_rdb(start: &[u8]) -> bool {
    start.starts_with(b"REDIS") || start.starts_with(b"VALKEY")
}
