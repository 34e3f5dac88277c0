//! What commands keep between calls, and how its parts take turns in the engine's loop.

use std::collections::HashMap;
use std::sync::Arc;

use rand::Rng;

use super::control::Checkpoint;
use super::scripting::Scripting;
use super::server::Identity;
use crate::collections::Vectors;
use crate::config::ShutdownOptions;
use crate::engine::{self, Context, Error, Stopping};
use crate::persistence::{self, Durable, Persistence};
use crate::rdb::Checksum;
use crate::sys::UnixMillis;

pub struct Services {
    pub(super) identity: Identity,
    pub(super) persistence: Persistence,
    pub(super) scripting: Scripting,
    /// By name.
    pub(super) checkpoints: HashMap<Box<[u8]>, Arc<Checkpoint>>,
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
            scripting: Scripting::default(),
            checkpoints: HashMap::new(),
            hyperloglog_vectors: Vectors::Widest,
            payload_checksum: Checksum::Verify,
        }
    }

    /// Brings everything into line with settings that have just changed.
    pub(super) fn follow_settings(context: &mut Context<Self>) {
        persistence::log::follow_setting(context);
        persistence::update_refusal(context);
    }
}

impl engine::Services for Services {
    fn commit(context: &mut Context<Self>) {
        if context.services.persistence.log.is_enabled() && context.core.stream.has_whole_units() {
            let writes = context.core.stream.take();
            persistence::log::append(context, &writes.for_log());
        }
    }

    fn do_chores(context: &mut Context<Self>) -> UnixMillis {
        Self::commit(context);
        let next = persistence::do_chores(context);
        // `WAITAOF` waits for no key.
        context.retry_keyless(context.services.persistence.log.progress());
        next
    }

    fn prepare_to_stop(context: &mut Context<Self>, options: ShutdownOptions) -> Stopping {
        persistence::prepare_to_stop(context, options)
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
}
