//! The server's log, in the layout that tools written for Redis expect.

use std::fmt::Display;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::config::{Config, LogLevel};
use crate::sys::{self, UnixMicros};

#[derive(Clone, Debug)]
pub struct Log {
    level: LogLevel,
    /// Standard output if `None`.
    file: Option<PathBuf>,
}

impl Log {
    pub fn new(config: &Config) -> Self {
        Self { level: config.loglevel, file: config.logfile.as_ref().map(|file| config.dir.join(file)) }
    }

    /// Fails, naming the file, if lines would be lost.
    pub fn check(&self) -> Result<(), (&Path, io::Error)> {
        self.file.as_deref().map_or(Ok(()), |path| open(path).map(drop).map_err(|error| (path, error)))
    }

    pub fn verbose(&self, message: impl Display) {
        self.write(LogLevel::Verbose, &message);
    }

    pub fn notice(&self, message: impl Display) {
        self.write(LogLevel::Notice, &message);
    }

    pub fn warning(&self, message: impl Display) {
        self.write(LogLevel::Warning, &message);
    }

    pub fn at(&self, level: LogLevel, message: impl Display) {
        self.write(level, &message);
    }

    fn write(&self, level: LogLevel, message: &dyn Display) {
        if level < self.level {
            return;
        }
        let mark = match level {
            LogLevel::Debug => '.',
            LogLevel::Verbose => '-',
            LogLevel::Notice => '*',
            LogLevel::Warning | LogLevel::Nothing => '#',
        };
        let mut line =
            format!("{}:M {} {mark} ", std::process::id(), sys::local_time(UnixMicros::now().millis()));
        // A message may quote a client, who must not be able to forge a line or steer a terminal.
        for character in message.to_string().chars() {
            if character.is_control() {
                line.extend(character.escape_default())
            } else {
                line.push(character)
            }
        }
        line.push('\n');
        // Opening the file for each line lets it be rotated. A failure has nowhere to be reported.
        _ = match &self.file {
            Some(path) => open(path).and_then(|mut file| file.write_all(line.as_bytes())),
            None => io::stdout().write_all(line.as_bytes()),
        };
    }
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path)
}
