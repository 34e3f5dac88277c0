//! The manifest, which says which files make up the log. Its format is Redis's.
//!
//! ```text
//! file appendonly.aof.3.base.rdb seq 3 type b      the data at some moment
//! file appendonly.aof.4.incr.aof seq 4 type i      the writes since then, in order
//! file appendonly.aof.5.incr.aof seq 5 type i
//! ```

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::collections::parse_integer;
use crate::config::Config;
use crate::persistence::files::{self, Draft};
use crate::resp::{quote, split_words};

const LINE_BYTES_MAX: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub name: OsString,
    pub sequence: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub base: Option<Part>,
    pub increments: Vec<Part>,
    /// Files that have been replaced, and only wait to be deleted.
    pub history: Vec<Part>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    #[error("Invalid AOF manifest file format")]
    Format,
    #[error("The AOF manifest file contains too long line")]
    LongLine,
    #[error("The line names more than one file; each needs its own, ended by LF or CRLF")]
    SecondFile,
    #[error("The AOF manifest has zero bytes in it; save it as UTF-8")]
    Encoding,
    #[error("File can't be a path, just a filename")]
    Path,
    #[error("Unknown AOF file type")]
    Kind,
    #[error("Found duplicate base file information")]
    SecondBase,
    #[error("Found a non-monotonic sequence number")]
    Order,
    #[error("Found an empty AOF manifest")]
    Empty,
}

impl Manifest {
    /// `None` if there is no such file. Any other error names the file and the line.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(files::about(path, error)),
            Ok(text) => Self::parse(&text).map(Some).map_err(|(line, error)| {
                io::Error::other(format!("{}, line {line}: {error}", path.display()))
            }),
        }
    }

    pub fn parse(text: &[u8]) -> Result<Self, (usize, ManifestError)> {
        let mut manifest = Self::default();
        let lines = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).split(|&byte| byte == b'\n');
        for (number, line) in (1..).zip(lines.map(<[u8]>::trim_ascii)) {
            if !line.is_empty() && !line.starts_with(b"#") {
                manifest.add_line(line).map_err(|error| (number, error))?;
            }
        }
        if manifest == Self::default() { Err((1, ManifestError::Empty)) } else { Ok(manifest) }
    }

    fn add_line(&mut self, line: &[u8]) -> Result<(), ManifestError> {
        if line.len() > LINE_BYTES_MAX {
            return Err(ManifestError::LongLine);
        }
        if line.contains(&0) {
            return Err(ManifestError::Encoding);
        }
        let words = split_words(line).map_err(|_| ManifestError::Format)?;
        let (pairs, []) = words.as_chunks() else { return Err(ManifestError::Format) };
        if pairs.iter().filter(|[key, _]| key.eq_ignore_ascii_case(b"file")).count() > 1 {
            return Err(ManifestError::SecondFile);
        }
        let field = |name: &str| {
            let pair = pairs.iter().find(|[key, _]| key.eq_ignore_ascii_case(name.as_bytes()));
            pair.map(|[_, value]| value.as_slice()).ok_or(ManifestError::Format)
        };
        let sequence =
            parse_integer(field("seq")?).filter(|&number| number > 0).ok_or(ManifestError::Format)?;
        let part =
            Part { name: OsString::from_vec(field("file")?.to_vec()), sequence: sequence.unsigned_abs() };
        if Path::new(&part.name).file_name() != Some(&part.name) {
            return Err(ManifestError::Path);
        }
        match field("type")?.to_ascii_lowercase().as_slice() {
            b"b" if self.base.is_some() => return Err(ManifestError::SecondBase),
            b"b" => self.base = Some(part),
            b"i" if part.sequence < self.next_increment() => return Err(ManifestError::Order),
            b"i" => self.increments.push(part),
            b"h" => self.history.push(part),
            _ => return Err(ManifestError::Kind),
        }
        Ok(())
    }

    /// The files to load, in order.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.base.iter().chain(&self.increments)
    }

    pub fn next_base(&self) -> u64 {
        self.base.as_ref().map_or(1, |part| part.sequence + 1)
    }

    pub fn next_increment(&self) -> u64 {
        self.increments.last().map_or(1, |part| part.sequence + 1)
    }

    /// Writes it under its temporary name, ready to be renamed.
    pub fn draft(&self, names: &Names) -> io::Result<Draft> {
        let mut text = String::new();
        for (parts, kind) in [(self.base.as_slice(), 'b'), (&self.history, 'h'), (&self.increments, 'i')] {
            for Part { name, sequence } in parts {
                let is_plain =
                    name.as_bytes().iter().all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(byte));
                let name = if is_plain { name.to_string_lossy().into() } else { quote(name.as_bytes()) };
                text += &format!("file {name} seq {sequence} type {kind}\n");
            }
        }
        let mut draft = Draft::create(names.manifest_draft())?;
        draft.file.write_all(text.as_bytes())?;
        draft.file.sync_all()?;
        Ok(draft)
    }

    pub fn publish(&self, names: &Names) -> io::Result<()> {
        self.draft(names)?.rename(&names.manifest())?;
        files::sync_directory(&names.directory)
    }
}

/// What the log's files are called.
#[derive(Clone)]
pub struct Names {
    pub directory: PathBuf,
    pub stem: OsString,
}

impl Names {
    pub fn new(config: &Config) -> Self {
        Self { directory: config.dir.join(&config.appenddirname), stem: config.appendfilename.clone().into() }
    }

    pub fn manifest(&self) -> PathBuf {
        self.directory.join(self.around("", ".manifest"))
    }

    pub fn manifest_draft(&self) -> PathBuf {
        self.directory.join(self.around("temp-", ".manifest"))
    }

    pub fn lock(&self) -> PathBuf {
        self.directory.join(self.around("", ".lock"))
    }

    pub fn base_draft(&self) -> PathBuf {
        self.directory.join(self.around("temp-", ".base"))
    }

    pub fn increment_draft(&self) -> PathBuf {
        self.directory.join(self.around("temp-", ".incr"))
    }

    pub fn part(&self, sequence: u64, suffix: &str) -> Part {
        Part { name: self.around("", &format!(".{sequence}.{suffix}")), sequence }
    }

    pub fn path(&self, part: &Part) -> PathBuf {
        self.directory.join(&part.name)
    }

    /// The files in the directory that are named like parts of this log.
    pub fn existing_parts(&self) -> Vec<OsString> {
        let is_part = |name: &OsString| {
            let rest = name.as_bytes().strip_prefix(self.around("", ".").as_bytes()).unwrap_or_default();
            let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            *name == self.stem || matches!(&rest[digits..], b".base.rdb" | b".base.aof" | b".incr.aof")
        };
        let files = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let mut parts: Vec<_> = files.map(|file| file.file_name()).filter(is_part).collect();
        parts.sort();
        parts
    }

    fn around(&self, before: &str, after: &str) -> OsString {
        OsString::from_vec([before.as_bytes(), self.stem.as_bytes(), after.as_bytes()].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_that_was_edited_on_windows_reads_like_a_clean_one() {
        let clean =
            Manifest::parse(b"file a seq 1 type b\nfile \"b c\" seq 2 type i startoffset 9\n").unwrap();
        assert_eq!(clean.increments, [Part { name: "b c".into(), sequence: 2 }]);
        let edited = "\u{feff}# mended\r\nFILE a\tseq 1 type B\r\n\r\ntype i seq 2 file \"b c\"";
        assert_eq!(Manifest::parse(edited.as_bytes()), Ok(clean));
    }

    #[test]
    fn each_fault_is_named_with_its_line() {
        let cases = [
            ("file b seq 2", ManifestError::Format),
            ("file b seq 2 type i\rfile c seq 3 type i", ManifestError::SecondFile),
            ("f\0i\0l\0e\0", ManifestError::Encoding),
            ("file ../b seq 2 type i", ManifestError::Path),
            ("file b seq 2 type x", ManifestError::Kind),
            ("file b seq 2 type b", ManifestError::SecondBase),
            ("file b seq 1 type i", ManifestError::Order),
        ];
        for (line, error) in cases {
            assert_eq!(
                Manifest::parse(format!("file a seq 1 type b\nfile i seq 1 type i\n{line}").as_bytes()),
                Err((3, error))
            );
        }
    }
}
