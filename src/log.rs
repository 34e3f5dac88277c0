//! The server's log, in the layout that tools written for Redis expect.

use std::fmt::Display;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::config::{Config, LogLevel, SyslogFacility};
use crate::sys::{self, UnixMicros};

#[derive(Clone, Debug)]
pub struct Log {
    level: LogLevel,
    /// `M` for a primary and `S` for a replica.
    role: char,
    /// Standard output if `None`.
    file: Option<PathBuf>,
    syslog: Option<Syslog>,
}

/// The system's logger. The C library's client of it has one name and facility for a whole process.
#[derive(Clone, Debug)]
struct Syslog {
    socket: PathBuf,
    ident: String,
    facility: SyslogFacility,
}

const SYSLOG_SOCKET: &str = if cfg!(target_vendor = "apple") { "/var/run/syslog" } else { "/dev/log" };

impl Log {
    pub fn new(config: &Config) -> Self {
        let syslog = config.syslog_enabled.then(|| Syslog {
            socket: SYSLOG_SOCKET.into(),
            ident: config.syslog_ident.clone(),
            facility: config.syslog_facility,
        });
        Self {
            level: config.loglevel,
            role: if config.replicaof.is_some() { 'S' } else { 'M' },
            file: config.logfile.as_ref().map(|file| config.dir.join(file)),
            syslog,
        }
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
        let time = sys::local_time(UnixMicros::now().millis());
        let mut line = format!("{}:{} {time} {mark} ", std::process::id(), self.role);
        let prefix_len = line.len();
        // A message may quote a client, who must not be able to forge a line or steer a terminal.
        for character in message.to_string().chars() {
            if character.is_control() {
                line.extend(character.escape_default())
            } else {
                line.push(character)
            }
        }
        if let Some(syslog) = &self.syslog {
            syslog.send(level, &line[prefix_len..]);
        }
        line.push('\n');
        // Opening the file for each line lets it be rotated. A failure has nowhere to be reported.
        _ = match &self.file {
            Some(path) => open(path).and_then(|mut file| file.write_all(line.as_bytes())),
            None => io::stdout().write_all(line.as_bytes()),
        };
    }
}

impl Syslog {
    /// The numbers are those of RFC 5424. A logger that is absent or behind misses the line.
    fn send(&self, level: LogLevel, text: &str) {
        let severity = match level {
            LogLevel::Debug => 7,
            LogLevel::Verbose => 6,
            LogLevel::Notice => 5,
            LogLevel::Warning | LogLevel::Nothing => 4,
        };
        let facility = match self.facility {
            SyslogFacility::User => 1,
            local => 16 + local as u8 - SyslogFacility::Local0 as u8,
        };
        let message = format!("<{}>{}[{}]: {text}", facility * 8 + severity, self.ident, std::process::id());
        _ = sys::send_datagram(self.socket.as_os_str(), &message);
    }
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixDatagram;

    use super::*;

    #[test]
    fn syslog_gets_the_lines_of_the_file_with_their_priority() {
        let directory = tempfile::tempdir().unwrap();
        let mut log = Log::new(&Config {
            logfile: Some(directory.path().join("file")),
            syslog_enabled: true,
            syslog_facility: SyslogFacility::Local3,
            ..Config::default()
        });
        let socket = directory.path().join("socket");
        let logger = UnixDatagram::bind(&socket).unwrap();
        log.syslog.as_mut().unwrap().socket = socket;
        log.verbose("too fine");
        log.warning("two\nlines");
        let mut message = [0; 100];
        let len = logger.recv(&mut message).unwrap();
        assert_eq!(message[..len], *format!("<156>redis[{}]: two\\nlines", std::process::id()).as_bytes());
        assert!(std::fs::read_to_string(log.file.unwrap()).unwrap().ends_with(" # two\\nlines\n"));
    }
}
