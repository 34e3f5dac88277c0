//! Replacing files so that a crash at any moment leaves the old one or the new one, whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::sys::Worker;

/// A file that is being written. Unless it is published, dropping it deletes it.
pub struct Draft {
    pub file: File,
    path: Option<PathBuf>,
}

impl Draft {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let file = File::create(&path).map_err(|error| about(&path, error))?;
        Ok(Self { file, path: Some(path) })
    }

    /// A draft that no other server is writing, even one in this process.
    pub fn create_unique(directory: &Path, stem: &str, extension: &str) -> io::Result<Self> {
        Self::create(unique_path(directory, stem, extension))
    }

    /// For reading from the start.
    pub fn reopen(&self) -> io::Result<File> {
        let path = self.path.as_ref().expect("it is not published yet");
        File::open(path).map_err(|error| about(path, error))
    }

    /// Renames the draft, which has been synced. The new name lasts once its directory is synced.
    pub fn rename(&mut self, path: &Path) -> io::Result<()> {
        fs::rename(self.path.as_ref().expect("a draft is published once"), path)
            .map_err(|error| about(path, error))?;
        self.path = None;
        Ok(())
    }

    /// Puts the draft, which has been synced, in the place of any file at `path`.
    pub fn publish(mut self, path: &Path, janitor: &mut Worker) -> io::Result<()> {
        unlink_aside(path, janitor, || self.rename(path))?;
        sync_directory(path.parent().expect("the path is absolute"))
    }

    /// As dropping it, for a draft that may be large.
    pub fn discard(self, janitor: &mut Worker) {
        let path = self.path.clone().expect("it is not published");
        unlink_aside(&path, janitor, || drop(self));
    }
}

/// Lets `unlink` take a file's name away at once. Freeing its blocks can take long, and is left to the
/// janitor, who is the last to close it.
pub fn unlink_aside<T>(path: &Path, janitor: &mut Worker, unlink: impl FnOnce() -> T) -> T {
    let (file, outcome) = (File::open(path), unlink());
    janitor.run(move || drop(file));
    outcome
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = self.path.take().map(fs::remove_file);
    }
}

fn unique_path(directory: &Path, stem: &str, extension: &str) -> PathBuf {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let (pid, count) = (std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    directory.join(format!("{stem}-{pid}-{count}.{extension}"))
}

/// Replaces the text of a file that an operator keeps, or of the one that it links to. The file keeps its
/// permissions, and its owner as far as the system allows. A new one is private: it may hold passwords.
pub fn replace_file(path: &Path, text: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let draft_path = unique_path(directory, ".temp", "new");
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft_path);
    let mut draft = Draft { file: file.map_err(|error| about(directory, error))?, path: Some(draft_path) };
    if let Ok(old) = path.metadata() {
        _ = fchown(&draft.file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&draft.file, None, Some(old.gid())));
        draft.file.set_permissions(old.permissions())?;
    }
    draft.file.write_all(text).and_then(|()| draft.file.sync_all()).map_err(|error| about(&path, error))?;
    draft.rename(&path)?;
    sync_directory(directory)
}

pub fn sync_directory(directory: &Path) -> io::Result<()> {
    match File::open(directory)?.sync_all() {
        // Some file systems cannot, and do not need to.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        outcome => outcome.map_err(|error| about(directory, error)),
    }
}

/// The same error, with the path in its text.
pub fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {}", path.display(), super::describe(&error)))
}

/// Starts writing to the disk as it goes, so that the last sync has little left to wait for and
/// does not hold up the log's.
pub struct Trickle<'a> {
    file: &'a File,
    written: u64,
    /// `None` to leave it all to the end.
    started: Option<u64>,
}

impl<'a> Trickle<'a> {
    const STEP_BYTES: u64 = 4 << 20;

    pub fn new(file: &'a File, is_incremental: bool) -> Self {
        Self { file, written: 0, started: is_incremental.then_some(0) }
    }
}

impl Write for Trickle<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        if let Some(started) =
            self.started.as_mut().filter(|started| self.written - **started >= Self::STEP_BYTES)
        {
            crate::sys::start_writeback(self.file, std::mem::replace(started, self.written)..self.written);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
