//! What commands keep between calls, and how its parts take turns in the engine's loop.

use std::collections::HashMap;

use rand::Rng;

use super::control::Checkpoint;
use super::scripting::Scripting;
use super::server::Identity;
use super::server::key_memory::{self, KeyMemory};
use crate::collections::Vectors;
use crate::collections::footprint::Progress;
use crate::config::ShutdownOptions;
use crate::engine::{self, Context, Error, Stopping};
use crate::persistence::{self, Durable, Fields, Persistence};
use crate::rdb::Checksum;
use crate::replication::{self, Replicated, Replication, primary, replica};
use crate::sys::{Mover, UnixMillis};

pub struct Services {
    pub(super) identity: Identity,
    pub(super) persistence: Persistence,
    pub(super) replication: Replication,
    pub(super) scripting: Scripting,
    pub(super) key_memory: KeyMemory,
    /// By name.
    pub(super) checkpoints: HashMap<Box<[u8]>, Checkpoint>,
    /// `PFDEBUG` can turn them off.
    pub(super) hyperloglog_vectors: Vectors,
    /// What `DEBUG SET-SKIP-CHECKSUM-VALIDATION` has chosen.
    pub(super) payload_checksum: Checksum,
}

impl Services {
    pub(super) fn new(rng: &mut impl Rng) -> Self {
        Self {
            identity: Identity::new(rng),
            persistence: Persistence::new(),
            replication: Replication::new(rng),
            scripting: Scripting::default(),
            key_memory: KeyMemory::default(),
            checkpoints: HashMap::new(),
            hyperloglog_vectors: Vectors::Widest,
            payload_checksum: Checksum::Verify,
        }
    }

    /// Brings everything into line with settings that have just changed.
    pub(super) fn follow_settings(context: &mut Context<Self>) {
        persistence::log::follow_setting(context);
        persistence::update_refusal(context);
        replication::follow_settings(context);
    }
}

impl engine::Services for Services {
    fn commit(context: &mut Context<Self>) {
        primary::ask_for_acks(context);
        let is_logged = context.services.persistence.log.is_enabled();
        if (is_logged || context.services.replication.reads_write_stream())
            && context.core.stream.has_whole_units()
        {
            let writes = context.core.stream.take();
            if is_logged {
                let started = context.core.timer.read();
                persistence::log::append(context, &writes.for_log());
                context.note_latency_since("aof-write", started);
            }
            context.services.replication.add_writes(writes);
        }
        primary::feed(context);
    }

    fn do_chores(context: &mut Context<Self>) -> UnixMillis {
        let next = replica::receive(context);
        Self::commit(context);
        let next = next.min(persistence::do_chores(context)).min(replication::do_chores(context));
        let next = next.min(key_memory::survey(context));
        // `WAIT`, `WAITAOF` and `FLUSHALL SYNC` wait for no key. Nothing signals the end of a flush.
        let (Self { persistence, replication, .. }, disposal) = (&*context.services, &context.db.disposal);
        let next = if disposal.is_flushing() { next.min(context.db.now().plus_millis(1)) } else { next };
        let progress =
            persistence.log.progress() + replication.replicas.progress + disposal.freed_databases();
        context.retry_keyless(progress);
        next
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        self.scripting.scripts.compact(progress, mover)
    }

    fn prepare_to_stop(context: &mut Context<Self>, options: ShutdownOptions) -> Stopping {
        replication::shutdown::prepare_to_stop(context, options)
    }
}

impl Durable for Services {
    fn persistence(&mut self) -> &mut Persistence {
        &mut self.persistence
    }

    fn libraries(&self) -> Vec<Vec<u8>> {
        self.scripting.libraries.sources()
    }

    fn load_library(context: &mut Context<Self>, source: &[u8]) -> Result<(), Error> {
        context.services.scripting.libraries.load_saved(source, context.core)
    }

    fn forget_libraries(&mut self) {
        self.scripting.libraries = Default::default();
    }

    fn snapshot_fields(context: &mut Context<Self>) -> Fields {
        replication::snapshot_fields(context)
    }
}

impl Replicated for Services {
    fn replication(&mut self) -> &mut Replication {
        &mut self.replication
    }

    fn replace_libraries(context: &mut Context<Self>, sources: &[Vec<u8>]) -> Result<(), Error> {
        let old = std::mem::take(&mut context.services.scripting.libraries);
        let loaded = sources.iter().try_for_each(|source| Self::load_library(context, source));
        loaded.inspect_err(|_| context.services.scripting.libraries = old)
    }
}
