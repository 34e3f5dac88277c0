//! Builds a [`Config`] from lines, wherever they come from.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{iter, mem};

use super::rename::Rename;
use super::setting::Setting;
use super::start_error::{Origin, Place, StartError};
use super::syntax::{Reason, Secret, WRONG_WORD_COUNT, Word, lookup, system_reason};
use super::table::{Config, DIRECTIVES, Directive};
use super::users::UserLine;
use crate::resp::split_words;

const INCLUDE_DEPTH_MAX: usize = 16;
const FILE_MEGABYTES_MAX: u64 = 64;
pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LINE_ENDINGS: [&[u8]; 3] = [b"\r\n", b"\n", b"\r"];
const UNBALANCED_QUOTES: &str = "Unbalanced quotes in configuration line";

#[derive(Default)]
pub(super) struct Loader {
    pub config: Config,
    /// The first `save` line replaces the default; later ones add to it, unless they are empty.
    has_read_save: bool,
    /// Values that break a rule or that Kermes refuses. A later line may still put them right.
    doubts: Vec<(&'static Setting, StartError)>,
    include_depth: usize,
}

impl Loader {
    /// Reads the file that the command line names, which becomes the configuration's source.
    pub fn read_main_file(&mut self, path: &Path, named_at: &Place) -> Result<(), StartError> {
        let path: PathBuf = self.config.dir.join(path).components().collect();
        self.read_file(&path, named_at)?;
        self.config.source = Some(path);
        Ok(())
    }

    pub fn read_standard_input(&mut self, named_at: &Place) -> Result<(), StartError> {
        let text = read_text(io::stdin())
            .map_err(|error| StartError::new(named_at, format!("cannot read standard input: {error}")))?;
        self.read_lines(&text, Origin::StandardInput)
    }

    pub fn read_line(&mut self, line: &[u8], place: &Place) -> Result<(), StartError> {
        // Files that were joined together have a mark at the start of each.
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
        if line.starts_with(b"#") {
            return Ok(());
        }
        let words = split_words(line).map_err(|_| StartError::new(place, UNBALANCED_QUOTES))?;
        let words = Vec::from_iter(words.iter().map(Vec::as_slice));
        let [name, values @ ..] = &words[..] else { return Ok(()) };
        if let Some((name, setting)) = Setting::find(name) {
            let fault = |why: Reason| StartError::bad_value(place, name, line, &why);
            self.assign(setting, values).map_err(fault)?;
            let checked = (setting.check)(&self.config).map_err(fault);
            let supported = setting.check_support(&self.config).map_err(|why| StartError::new(place, why));
            self.doubts.extend(checked.and(supported).err().map(|error| (setting, error)));
            return Ok(());
        }
        match (lookup(DIRECTIVES, name), values) {
            (Some(Directive::Include), [pattern]) => self.include(pattern, place),
            (Some(Directive::Rename), &[old, new]) => {
                let [old, new] = [old, new].map(|name| Secret(name.into()));
                self.config.renames.push(Rename { old, new, place: place.clone() });
                Ok(())
            }
            (Some(Directive::User), [_, ..]) => {
                self.config.users.push(UserLine::new(values, place));
                Ok(())
            }
            (Some(Directive::Obsolete), [_]) => Ok(()),
            (Some(Directive::Refused(reason)), _) => {
                Err(StartError::new(place, format!("{} cannot be used: {reason}", name.escape_ascii())))
            }
            (Some(_), _) => Err(StartError::new(place, WRONG_WORD_COUNT)),
            (None, _) => {
                let valid =
                    Setting::by_name().map(|(name, _)| name).chain(DIRECTIVES.iter().map(|row| row.0));
                Err(StartError::unknown_name(place, &words, valid))
            }
        }
    }

    pub fn finish(self) -> Result<Config, StartError> {
        let stands = |setting: &Setting| {
            (setting.check)(&self.config).and(setting.check_support(&self.config)).is_err()
        };
        match self.doubts.into_iter().rfind(|(setting, _)| stands(setting)) {
            Some((_, error)) => Err(error),
            None => Ok(self.config),
        }
    }

    fn read_file(&mut self, path: &Path, named_at: &Place) -> Result<(), StartError> {
        let text = File::open(path).and_then(read_text).map_err(|error| {
            StartError::new(named_at, format!("cannot read {}: {}", path.display(), system_reason(&error)))
        })?;
        self.read_lines(&text, Origin::File(path.into()))
    }

    fn read_lines(&mut self, text: &[u8], origin: Origin) -> Result<(), StartError> {
        let mut place = Place { origin, number: 0 };
        for (line, _) in split_lines(text) {
            place.number += 1;
            self.read_line(line, &place)?;
        }
        Ok(())
    }

    fn assign(&mut self, setting: &'static Setting, values: &[&[u8]]) -> Result<(), Reason> {
        let adds_save_points = setting.name == "save" && mem::replace(&mut self.has_read_save, true);
        let earlier_points = adds_save_points.then(|| mem::take(&mut self.config.save));
        match values {
            [_, rest @ ..] if rest.iter().any(|word| word.starts_with(b"#")) => {
                return Err(format!("{WRONG_WORD_COUNT}; a comment needs a line of its own").into());
            }
            // A whole list may be quoted as one word.
            [list @ [_, ..]] if setting.is_list => {
                let words = split_words(list).or(Err(UNBALANCED_QUOTES))?;
                setting.assign(&mut self.config, &Vec::from_iter(words.iter().map(Vec::as_slice)))?;
            }
            _ => setting.assign(&mut self.config, values)?,
        }
        if let Some(mut points) = earlier_points.filter(|_| !self.config.save.is_empty()) {
            points.append(&mut self.config.save);
            self.config.save = points;
        }
        Ok(())
    }

    fn include(&mut self, pattern: &[u8], place: &Place) -> Result<(), StartError> {
        if self.include_depth == INCLUDE_DEPTH_MAX {
            let reason =
                format!("includes nest more than {INCLUDE_DEPTH_MAX} deep; does a file include itself?");
            return Err(StartError::new(place, reason));
        }
        let paths = expand(&self.config.dir, pattern).map_err(|reason| StartError::new(place, reason))?;
        self.include_depth += 1;
        paths.iter().try_for_each(|path| self.read_file(path, place))?;
        self.include_depth -= 1;
        Ok(())
    }
}

/// The files that an `include` names, in order. A pattern with wildcards may name none.
fn expand(directory: &Path, pattern: &[u8]) -> Result<Vec<PathBuf>, Reason> {
    if memchr::memchr3(b'*', b'?', b'[', pattern).is_none() {
        return Ok(vec![directory.join(PathBuf::from_word(pattern)?)]);
    }
    let directory = PathBuf::from(glob::Pattern::escape(&directory.to_string_lossy()));
    let pattern = directory.join(String::from_word(pattern)?);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| error.to_string())?;
    paths.map(|path| path.map_err(|error| error.to_string().into())).collect()
}

/// Each line, and the LF, CRLF or CR that ends it.
pub(super) fn split_lines(mut text: &[u8]) -> impl Iterator<Item = (&[u8], &'static [u8])> {
    iter::from_fn(move || {
        let (line, rest) = text.split_at(memchr::memchr2(b'\r', b'\n', text).unwrap_or(text.len()));
        let ending = LINE_ENDINGS.into_iter().find(|ending| rest.starts_with(ending)).unwrap_or_default();
        text = &rest[ending.len()..];
        (line.len() + ending.len() > 0).then_some((line, ending))
    })
}

pub(super) fn read_text(source: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut source = source.take((FILE_MEGABYTES_MAX << 20) + 1);
    source.read_to_end(&mut text)?;
    if source.limit() == 0 {
        return Err(io::Error::other(format!("it is larger than {FILE_MEGABYTES_MAX} MB")));
    }
    if memchr::memchr(0, &text).is_some() {
        return Err(io::Error::other("it holds NUL bytes, as UTF-16 text does; save it as UTF-8"));
    }
    Ok(text)
}
