//! Deciding what to load at start-up, and what to do once it is loaded.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::job::{JobKind, Place};
use super::loading::{Loader, Repairs, Role};
use super::log::manifest::{Manifest, Names};
use super::{Durable, abandon_job, files, log};
use crate::engine::{Cause, Conditions, Context, Reader};
use crate::keyspace::Freeing;

/// Nobody is waiting for more than an error, so steps can be longer than usual.
const STEP: Duration = Duration::from_millis(5);
const PROGRESS_INTERVAL_SECONDS: u64 = 5;

pub type Files = Vec<(PathBuf, Role)>;

/// Begins loading whatever the settings name. The chores go on with it.
pub fn start<S: Durable>(context: &mut Context<S>) -> io::Result<()> {
    let now = context.db.now();
    context.services.persistence().snapshots.last_saved = now;
    let names = Names::new(&context.core.config);
    let manifest = if context.core.config.appendonly { log::find(context, &names)? } else { None };
    let files = match manifest {
        Some(manifest) => files_of(&manifest, &names.directory),
        None => snapshot_file(context)?,
    };
    if files.is_empty() {
        return finish(context);
    }
    let loader = Loader::new(context, files, Repairs::Allowed);
    context.services.persistence().loader = Some(Box::new(loader));
    context.core.conditions.insert(Conditions::LOADING);
    Ok(())
}

pub(super) fn go_on_loading<S: Durable>(context: &mut Context<S>) {
    let mut loader = context.services.persistence().loader.take().expect("the server is loading");
    let intervals = |loader: &Loader| loader.started.0.elapsed().as_secs() / PROGRESS_INTERVAL_SECONDS;
    let before = intervals(&loader);
    match loader.step(context, STEP) {
        Ok(true) => {
            let seconds = loader.started.0.elapsed().as_secs_f64();
            let source =
                if context.services.persistence().log.has_files() { "append only file" } else { "disk" };
            context.core.log.notice(format_args!("DB loaded from {source}: {seconds:.3} seconds"));
            let (contents, persistence) = (loader.end(context), context.services.persistence());
            (persistence.last_load, persistence.loaded_fields) = (contents.stats, contents.fields);
            context.core.conditions.remove(Conditions::LOADING);
            context.core.fatal_error = finish(context).err().map(|error| error.to_string());
            return;
        }
        Ok(false) if intervals(&loader) > before => {
            context.core.log.notice(format_args!(
                "Loading: {} of {} bytes",
                loader.loaded_bytes(),
                loader.total_bytes
            ));
        }
        Ok(false) => {}
        Err(error) => context.core.fatal_error = Some(format!("Fatal error loading the DB. {error}")),
    }
    context.services.persistence().loader = Some(loader);
}

fn finish<S: Durable>(context: &mut Context<S>) -> io::Result<()> {
    let persistence = context.services.persistence();
    persistence.snapshots.saved_dirty = context.db.journal.dirty();
    if persistence.log.has_files() && context.core.config.appendonly {
        persistence.log.resume(persistence.last_load.is_sealed, context.core.stream.taken())?;
        log::listen(context);
    } else if !context.core.config.appendonly {
        persistence.log.release();
    } else {
        log::follow_setting(context);
        log::rewrite(context, Place::Foreground)?;
        context.services.persistence().log.rewrites.started_count = 0;
    }
    Ok(())
}

fn snapshot_file<S>(context: &Context<S>) -> io::Result<Files> {
    let path = context.core.config.dir.join(&context.core.config.dbfilename);
    let exists = path.try_exists().map_err(|error| files::about(&path, error))?;
    Ok(exists.then_some((path, Role::Snapshot)).into_iter().collect())
}

pub(super) fn files_of(manifest: &Manifest, directory: &std::path::Path) -> Files {
    let mut files: Files = manifest.parts().map(|part| (directory.join(&part.name), Role::LogPart)).collect();
    if let Some((_, role)) = files.last_mut() {
        *role = Role::LastLogPart;
    }
    files
}

/// Replaces the data with that of the snapshot file, before it returns.
pub fn reload_snapshot<S: Durable>(context: &mut Context<S>) -> io::Result<()> {
    let files = snapshot_file(context)?;
    if files.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { reload(context, files) }
}

/// Replaces the data with that of the log, before it returns.
pub fn reload_log<S: Durable>(context: &mut Context<S>) -> io::Result<()> {
    if context.services.persistence().log.awaits_base() {
        abandon_job(context, JobKind::Rewrite);
    }
    log::make_durable(context)?;
    let names = Names::new(&context.core.config);
    let files = Manifest::read(&names.manifest())?.map(|manifest| files_of(&manifest, &names.directory));
    reload(context, files.unwrap_or_default())
}

fn reload<S: Durable>(context: &mut Context<S>, files: Files) -> io::Result<()> {
    // Turning the stream off would drop what a transaction has written so far.
    context.core.stream.finish_unit();
    S::commit(context);
    let readers = context.core.stream.readers();
    context.core.stream.set_reader(Reader::all(), false, &mut context.db.journal);
    context.db.flush_all(Freeing::Now);
    context.services.forget_libraries();
    let mut loader = Loader::new(context, files, Repairs::Forbidden);
    // A slow script in the log lets other clients in.
    context.core.conditions.insert(Conditions::LOADING);
    let outcome = loader.step(context, Duration::MAX);
    context.core.conditions.remove(Conditions::LOADING);
    context.services.persistence().last_load = loader.end(context).stats;
    context.apply_effects(Cause::Server);
    context.core.stream.set_reader(readers, true, &mut context.db.journal);
    context.services.persistence().snapshots.saved_dirty = context.db.journal.dirty();
    outcome.map(drop).map_err(io::Error::other)
}
