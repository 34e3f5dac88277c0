//! Reading the commands of a log, and telling a torn end from damage.
//!
//! Each batch that Kermes appends ends with a line that Redis and Valkey skip:
//!
//! ```text
//! #XXH3:<length>:<hash>\r\n       of all the bytes since the last such line, or the start
//! ```
//!
//! A length of zero vouches for nothing. It starts afresh after bytes that no line covers.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::collections::parse_integer;

const SEAL: &str = "#XXH3:";
const LINE_BYTES_MAX: u64 = 1024;

/// The line that vouches for `batch`.
pub fn seal(batch: &[u8]) -> String {
    format!("{SEAL}{}:{:016x}\r\n", batch.len(), xxh3_64(batch))
}

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// The file ends in the middle of a command or a transaction, as after a crash.
    #[error("Unexpected end of file reading the append only file")]
    Torn,
    #[error("Bad file format reading the append only file")]
    Format,
    #[error("Wrong checksum reading the append only file")]
    Checksum,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The commands that must be replayed together: one, or the inside of a transaction.
#[derive(Default)]
pub struct Unit {
    bytes: Vec<u8>,
    args: Vec<Range<usize>>,
    /// Where each command's arguments end.
    ends: Vec<usize>,
}

impl Unit {
    pub fn try_for_each<E>(&self, mut replay: impl FnMut(&[&[u8]]) -> Result<(), E>) -> Result<(), E> {
        let args: Vec<&[u8]> = self.args.iter().map(|range| &self.bytes[range.clone()]).collect();
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).try_for_each(|(&start, &end)| replay(&args[start..end]))
    }
}

pub struct LogReader<R> {
    input: R,
    unit: Unit,
    offset: u64,
    /// Where the last whole unit or line ends.
    whole_offset: u64,
    /// Where the last seal ends, and the hash of what has come since.
    sealed_offset: u64,
    hash: Xxh3Default,
}

impl<R: BufRead> LogReader<R> {
    /// `input` starts at `offset` in its file.
    pub fn new(input: R, offset: u64) -> Self {
        Self {
            input,
            unit: Unit::default(),
            offset,
            whole_offset: offset,
            sealed_offset: offset,
            hash: Xxh3Default::new(),
        }
    }

    /// How much of the file is sound, as far as can be told.
    pub fn whole_offset(&self) -> u64 {
        self.whole_offset
    }

    pub fn sealed_offset(&self) -> u64 {
        self.sealed_offset
    }

    pub fn next_unit(&mut self) -> Result<Option<&Unit>, LogError> {
        self.unit.bytes.clear();
        self.unit.args.clear();
        self.unit.ends.clear();
        match self.read_unit() {
            Ok(false) => Ok(None),
            Ok(true) => Ok(Some(&self.unit)),
            // A damaged length also makes a command run off the end, but over its batch's seal.
            Err(LogError::Torn) if self.has_run_over_seal() => Err(LogError::Checksum),
            Err(error) => Err(error),
        }
    }

    fn read_unit(&mut self) -> Result<bool, LogError> {
        let mut is_in_transaction = false;
        loop {
            let start = self.unit.bytes.len();
            match self.input.fill_buf()?.first() {
                None if is_in_transaction => return Err(LogError::Torn),
                None => return Ok(false),
                Some(b'#') => self.read_annotation()?,
                Some(b'*') => {
                    let first = self.unit.args.len();
                    self.read_command()?;
                    self.hash.update(&self.unit.bytes[start..]);
                    let name = &self.unit.bytes[self.unit.args[first].clone()];
                    match (name.eq_ignore_ascii_case(b"MULTI"), name.eq_ignore_ascii_case(b"EXEC")) {
                        (false, false) => self.unit.ends.push(self.unit.args.len()),
                        (opens, _) if opens == is_in_transaction => return Err(LogError::Format),
                        (opens, _) => {
                            self.unit.args.truncate(first);
                            is_in_transaction = opens;
                        }
                    }
                }
                Some(_) => return Err(LogError::Format),
            }
            if !is_in_transaction {
                self.whole_offset = self.offset;
                return Ok(true);
            }
        }
    }

    fn read_command(&mut self) -> Result<(), LogError> {
        let count = self.read_number(b'*')?;
        for _ in 0..count {
            let (len, start) = (self.read_number(b'$')?, self.unit.bytes.len());
            self.read_bytes(len + 2)?;
            if !self.unit.bytes.ends_with(b"\r\n") || u32::try_from(len).is_err() {
                return Err(LogError::Format);
            }
            self.unit.args.push(start..self.unit.bytes.len() - 2);
        }
        if count == 0 { Err(LogError::Format) } else { Ok(()) }
    }

    fn read_number(&mut self, marker: u8) -> Result<u64, LogError> {
        let start = self.unit.bytes.len();
        let outcome = self.read_line();
        match (&self.unit.bytes[start..], outcome) {
            ([first, ..], _) if *first != marker => Err(LogError::Format),
            ([_, digits @ .., b'\r', b'\n'], Ok(())) => {
                parse_integer(digits).and_then(|number| u64::try_from(number).ok()).ok_or(LogError::Format)
            }
            (_, outcome) => outcome.and(Err(LogError::Format)),
        }
    }

    fn read_annotation(&mut self) -> Result<(), LogError> {
        let (start, covered) = (self.unit.bytes.len(), self.offset - self.sealed_offset);
        self.read_line()?;
        let line = &self.unit.bytes[start..];
        let Some(claim) = line.strip_prefix(SEAL.as_bytes()) else {
            self.hash.update(line);
            return Ok(());
        };
        if line != seal(b"").as_bytes()
            && claim != format!("{covered}:{:016x}\r\n", self.hash.digest()).as_bytes()
        {
            self.whole_offset = self.sealed_offset;
            return Err(LogError::Checksum);
        }
        self.hash.reset();
        self.sealed_offset = self.offset;
        Ok(())
    }

    fn read_line(&mut self) -> Result<(), LogError> {
        let len = (&mut self.input).take(LINE_BYTES_MAX).read_until(b'\n', &mut self.unit.bytes)? as u64;
        self.offset += len;
        match len {
            1.. if self.unit.bytes.ends_with(b"\n") => Ok(()),
            LINE_BYTES_MAX => Err(LogError::Format),
            _ => Err(LogError::Torn),
        }
    }

    /// Allocates only for bytes that are there, whatever `len` claims.
    fn read_bytes(&mut self, mut len: u64) -> Result<(), LogError> {
        while len > 0 {
            let available = self.input.fill_buf()?;
            let count = available.len().min(usize::try_from(len).unwrap_or(usize::MAX));
            if count == 0 {
                return Err(LogError::Torn);
            }
            self.unit.bytes.extend_from_slice(&available[..count]);
            self.input.consume(count);
            (self.offset, len) = (self.offset + count as u64, len - count as u64);
        }
        Ok(())
    }

    /// Whether the unfinished unit holds a seal that is just where the end of its batch would be.
    fn has_run_over_seal(&self) -> bool {
        let bytes = &self.unit.bytes;
        let unit_offset = self.offset - bytes.len() as u64;
        memchr::memmem::find_iter(bytes, format!("\r\n{SEAL}").as_bytes()).map(|at| at + 2).any(|at| {
            let covered = (unit_offset + at as u64).saturating_sub(self.sealed_offset);
            bytes[at + SEAL.len()..].starts_with(format!("{covered}:").as_bytes())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resp::Reply;

    const BATCHES: [&[&str]; 3] =
        [&["SET a 1", "SET b 22"], &["MULTI", "INCR a", "INCR b", "EXEC"], &["SET c 333", "DEL a"]];

    fn log() -> Vec<u8> {
        let sealed = BATCHES.map(|commands| {
            let mut batch = Reply::default();
            commands.iter().for_each(|command| batch.bulks(command.split(' ').collect::<Vec<_>>()));
            let batch = batch.into_bytes();
            [&batch, seal(&batch).as_bytes()].concat()
        });
        sealed.concat()
    }

    fn read(log: &[u8]) -> (Vec<Vec<u8>>, Result<(), LogError>, u64) {
        let (mut reader, mut commands) = (LogReader::new(log, 0), Vec::new());
        let outcome = (|| {
            while let Some(unit) = reader.next_unit()? {
                unit.try_for_each(|args| {
                    commands.push(args.join(&b' '));
                    Ok::<_, LogError>(())
                })?;
            }
            Ok(())
        })();
        (commands, outcome, reader.whole_offset())
    }

    #[test]
    fn a_log_cut_anywhere_gives_whole_units_and_a_place_to_cut_it_back_to() {
        let (log, (all, ..)) = (log(), read(&log()));
        assert_eq!(all.len(), 6);
        for len in 0..=log.len() {
            let (commands, outcome, whole) = read(&log[..len]);
            assert!(matches!(outcome, Ok(()) | Err(LogError::Torn)), "{len}: {outcome:?}");
            assert!(all.starts_with(&commands) && commands.len() != 3);
            assert!(matches!(read(&log[..whole as usize]), (again, Ok(()), _) if again == commands));
        }
    }

    #[test]
    fn no_changed_byte_loads_as_other_data() {
        let (log, (all, ..)) = (log(), read(&log()));
        for (index, byte) in (0..log.len()).flat_map(|index| (0..=u8::MAX).map(move |byte| (index, byte))) {
            let mut damaged = log.clone();
            damaged[index] = byte;
            let (commands, outcome, _) = read(&damaged);
            let is_refused = matches!(outcome, Err(LogError::Format | LogError::Checksum));
            assert!(is_refused || commands == all, "{byte} at {index}: {outcome:?}");
        }
    }
}
