//! Finding the log at start-up, and refusing one that would load without some of its writes.

use std::fs;
use std::io;
use std::path::Path;

use super::manifest::{Manifest, Names, Part};
use crate::engine::Context;
use crate::persistence::{Durable, files};

/// Claims the log's directory. `None` if there has never been a log there.
pub fn find<S: Durable>(context: &mut Context<S>, names: &Names) -> io::Result<Option<Manifest>> {
    let log = &mut context.services.persistence().log;
    let (found, single_file) = (log.claim(names.clone())?, context.core.config.dir.join(&names.stem));
    undo_unfinished_rewrite(found.unwrap_or(&Manifest::default()), names)?;
    // A log from before Redis 7 is one file, which becomes the base. The manifest names it first.
    if found.is_none() {
        refuse_orphans(names)?;
        if !single_file.try_exists()? {
            return Ok(None);
        }
        Manifest { base: Some(Part { name: names.stem.clone(), sequence: 1 }), ..Manifest::default() }
            .publish(names)?;
    }
    let manifest = log.claim(names.clone())?.expect("there is a manifest now");
    refuse_unlisted_increment(manifest, names)?;
    let moved_file = names.directory.join(&names.stem);
    if manifest.base.as_ref().is_some_and(|base| base.name == names.stem)
        && !moved_file.exists()
        && single_file.exists()
    {
        fs::rename(&single_file, &moved_file)?;
        files::sync_directory(&names.directory)?;
        context.core.log.notice("Successfully migrated an old-style AOF into the AOF directory");
    }
    Ok(Some(manifest.clone()))
}

/// A crash may come after a rewrite has named its files, and before the draft of their manifest has
/// replaced the old one. They go back to being drafts, or they would pass for orphans.
fn undo_unfinished_rewrite(manifest: &Manifest, names: &Names) -> io::Result<()> {
    if !names.manifest_draft().exists() {
        return Ok(());
    }
    // Nothing is renamed before the draft is whole.
    let draft = Manifest::read(&names.manifest_draft()).ok().flatten().unwrap_or_default();
    if let Some(base) =
        draft.base.filter(|base| base.sequence == manifest.next_base() && base.name != names.stem)
        && draft.increments.len() <= 1
    {
        let take_back = |part, to: &Path| match fs::rename(names.path(part), to) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(files::about(to, error)),
            _ => Ok(()),
        };
        take_back(&base, &names.base_draft())?;
        if let Some(increment) =
            draft.increments.iter().find(|part| part.sequence == manifest.next_increment())
        {
            take_back(increment, &names.increment_draft())?;
        }
        files::sync_directory(&names.directory)?;
    }
    fs::remove_file(names.manifest_draft())
}

/// Starting empty beside parts that have lost their manifest would soon overwrite them.
fn refuse_orphans(names: &Names) -> io::Result<()> {
    let parts = names.existing_parts();
    if parts.is_empty() {
        return Ok(());
    }
    let list: Vec<_> = parts.iter().map(|name| name.to_string_lossy()).collect();
    Err(io::Error::other(format!(
        "{} is missing, but its directory has {}. To load them, write the manifest again: a line \
         'file NAME seq N type b' for the newest base, then 'file NAME seq N type i' for each increment in \
         order, where N is the number in the name. To start without them, move them away.",
        names.manifest().display(),
        list.join(", "),
    )))
}

/// A manifest that has lost its last line would load without the newest writes, then overwrite them.
fn refuse_unlisted_increment(manifest: &Manifest, names: &Names) -> io::Result<()> {
    let next = names.part(manifest.next_increment(), "incr.aof");
    let has_writes = fs::metadata(names.path(&next)).is_ok_and(|file| file.len() > 0);
    let is_listed = manifest.parts().chain(&manifest.history).any(|part| part.name == next.name);
    if !has_writes || is_listed {
        return Ok(());
    }
    let (name, sequence) = (next.name.display(), next.sequence);
    Err(io::Error::other(format!(
        "{} does not name {name}, which has writes in it. To load them, add the line \
         'file {name} seq {sequence} type i'. To start without them, move that file away.",
        names.manifest().display(),
    )))
}
