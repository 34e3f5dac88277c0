//! Writing a snapshot for another server. It leaves the server's own files alone.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::dump::Dump;
use super::files::Draft;
use super::job::{self, JobKind};
use super::{Durable, Persistence, abandon_job};
use crate::engine::Context;
use crate::keyspace::Keyspace;

const PIPE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Everything,
    Functions,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// It must be read for the writing to go on, so the host must allow forking. Reads do not block.
    Pipe,
    /// It has no name, and goes when it is closed.
    File,
}

/// Returns where to read the snapshot. [`Persistence::transfer_outcome`] is set
/// once it has been written. No other job may be running.
pub fn start<S: Durable>(context: &mut Context<S>, scope: Scope, medium: Medium) -> io::Result<Arc<File>> {
    let (reader, writer) = match medium {
        Medium::Pipe => pipe()?,
        Medium::File => {
            let draft = Draft::create_unique(&context.core.config.dir, "temp-sync", "rdb")?;
            (draft.reopen()?, draft.file.try_clone()?)
        }
    };
    let mut dump = Dump::new(context, JobKind::Snapshot);
    let no_keys = (scope == Scope::Functions).then(|| {
        // Without the keys, it must not claim a place in the history.
        dump.extras.aux.clear();
        empty_keyspace(context)
    });
    let write = |keyspace: &Keyspace, on_key: &mut dyn FnMut()| {
        dump.write(no_keys.as_ref().unwrap_or(keyspace), &writer, on_key)
    };
    context.services.persistence().transfer_outcome = if context.host.may_fork() {
        let job = job::fork(context, JobKind::Snapshot, &writer, write)?;
        context.core.log.notice(format_args!("Background RDB transfer started by pid {}", job.pid()));
        context.services.persistence().job = Some(job);
        None
    } else {
        Some(write(context.db, &mut || {}))
    };
    let reader = Arc::new(reader);
    context.services.persistence().transfer_files.push(Arc::clone(&reader));
    Ok(reader)
}

impl Persistence {
    /// Closing a nameless file frees its blocks, which can take long.
    pub(super) fn close_spent_transfers(&mut self) {
        for file in self.transfer_files.extract_if(.., |file| Arc::strong_count(file) == 1) {
            self.janitor.run(move || drop(file));
        }
    }
}

/// Stops the writing, if that is still going on.
pub fn abandon<S: Durable>(context: &mut Context<S>) {
    if context.services.persistence().is_transferring() {
        abandon_job(context, JobKind::Snapshot);
    }
    context.services.persistence().transfer_outcome = None;
}

/// One that can trade its keys with the engine's.
pub(super) fn empty_keyspace<S>(context: &mut Context<S>) -> Keyspace {
    let mut keyspace = Keyspace::new(&context.core.config, *context.db.hasher(), &mut context.core.rng);
    keyspace.set_now(context.db.now());
    keyspace
}

/// A pair of sockets, since the size of their buffer can be asked for on every system.
fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    // A smaller buffer is only slower.
    _ = rustix::net::sockopt::set_socket_send_buffer_size(&writer, PIPE_BYTES);
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}
