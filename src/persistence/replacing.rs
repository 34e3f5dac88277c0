//! What becomes of the files when another server's snapshot replaces the data.

use std::io;
use std::path::PathBuf;

use super::dump::Dump;
use super::files::Draft;
use super::intake::Received;
use super::job::JobKind;
use super::{Durable, abandon_job, log};
use crate::engine::Context;

/// Saves the data under a name that nothing will overwrite, and returns that.
pub fn keep_aside<S: Durable>(context: &mut Context<S>) -> io::Result<PathBuf> {
    let dump = Dump::new(context, JobKind::Snapshot);
    let config = &context.core.config;
    let draft = Draft::create_unique(&config.dir, "temp", "rdb")?;
    let path = config.dir.join(format!("before-sync-{}-{}", context.db.now().0, config.dbfilename.display()));
    dump.save(context.db, &draft.file, &mut || {})?;
    draft.publish(&path, &mut context.services.persistence().janitor).map(|()| path)
}

/// From now until [`finish`], the files keep the old data, whatever is in memory.
pub fn begin<S: Durable>(context: &mut Context<S>) {
    S::commit(context);
    abandon_job(context, JobKind::Snapshot);
    abandon_job(context, JobKind::Rewrite);
    context.services.persistence().is_replacing = true;
}

/// Has the files follow the new data. `received.keyspace` has been given the old.
pub fn finish<S: Durable>(context: &mut Context<S>, received: Received) {
    let (persistence, config) = (context.services.persistence(), &context.core.config);
    let Received { keyspace: old, contents, mut spool, .. } = received;
    (persistence.is_replacing, persistence.last_load) = (false, contents.stats);
    persistence.janitor.run(move || drop(old));
    // Data that has become empty is a change too.
    context.db.journal.count_change();
    if let Some(spool) = spool.take_if(|_| !config.save.is_empty()) {
        let path = config.dir.join(&config.dbfilename);
        match spool.file.sync_all().and_then(|()| spool.publish(&path, &mut persistence.janitor)) {
            Ok(()) => persistence.snapshots.saved_dirty = context.db.journal.dirty(),
            Err(error) => {
                context.core.log.warning(format_args!("The primary's snapshot is not kept on disk: {error}"))
            }
        }
    }
    spool.into_iter().for_each(|spool| spool.discard(&mut persistence.janitor));
    log::start_over(context);
}
