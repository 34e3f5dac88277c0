//! `--check`: verifying a file by loading it, as the server would, and saying what it holds.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use super::loading::{Loader, Repairs, Role, is_rdb};
use super::log::manifest::Manifest;
use super::{Durable, files, start};
use crate::engine::Context;
use crate::keyspace::Keyspace;
use crate::resp::quote;
use crate::value::{Kind, Value};

const BIGGEST_KEYS_SHOWN: usize = 10;
const NAME_BYTES_SHOWN: usize = 100;

/// Loads an RDB file, a log or a manifest's files into an empty engine, and changes no file.
pub fn check_file<S: Durable>(context: &mut Context<S>, path: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(16).read_to_end(&mut start))
        .map_err(|error| files::about(path, error))?;
    let is_manifest =
        path.extension().is_some_and(|extension| extension == "manifest") || start.starts_with(b"file ");
    let files = match (is_manifest && !is_rdb(&start)).then(|| Manifest::read(path)).transpose()?.flatten() {
        Some(manifest) => start::files_of(&manifest, path.parent().unwrap_or(path)),
        None => vec![(path.into(), Role::LogPart)],
    };
    let mut loader = Loader::new(context, files, Repairs::Forbidden);
    loader.step(context, Duration::MAX).map_err(io::Error::other)?;
    Ok(format!("{} is valid.\n\n{}", path.display(), summary(context.db)))
}

fn summary(keyspace: &Keyspace) -> String {
    let (mut totals, mut biggest) = ([(0usize, 0usize); Kind::ALL.len()], Vec::new());
    for (db, entry) in keyspace
        .databases()
        .flat_map(|(index, database)| database.keys().iter().map(move |entry| (index, entry)))
    {
        let (bytes, total) = (entry.memory_bytes(usize::MAX), &mut totals[entry.kind() as usize]);
        *total = (total.0 + 1, total.1 + bytes);
        biggest.insert(biggest.partition_point(|&(other, _, _)| other >= bytes), (bytes, db, entry));
        biggest.truncate(BIGGEST_KEYS_SHOWN);
    }
    let mut text = format!("{:<8}{:>14}{:>18}\n", "type", "keys", "bytes in memory");
    for (kind, (keys, bytes)) in Kind::ALL.into_iter().zip(totals).filter(|(_, (keys, _))| *keys > 0) {
        _ = writeln!(text, "{:<8}{keys:>14}{bytes:>18}", kind.name());
    }
    _ = writeln!(text, "\n{:<8}{:>14}{:>18}{:>6}  biggest keys", "type", "length", "bytes in memory", "db");
    for (bytes, db, entry) in biggest {
        let name = quote(&entry.key()[..entry.key().len().min(NAME_BYTES_SHOWN)]);
        _ = writeln!(
            text,
            "{:<8}{:>14}{bytes:>18}{:>6}  {name}",
            entry.kind().name(),
            entry.size(),
            db.number()
        );
    }
    text
}
