//! Letting replicas catch up before the server stops.

use super::{Replicated, Replication, primary, replica};
use crate::config::ShutdownOptions;
use crate::engine::{Conditions, Context, Error, Serial, Stopping};
use crate::persistence;
use crate::sys::UnixMillis;

pub const FAILED: Error = Error::new("ERR Errors trying to SHUTDOWN. Check logs.");

pub struct Shutdown {
    options: ShutdownOptions,
    pub until: UnixMillis,
    /// The clients that have asked for it, and are blocked.
    pub askers: Vec<Serial>,
}

pub fn prepare_to_stop<S: Replicated>(context: &mut Context<S>, options: ShutdownOptions) -> Stopping {
    S::commit(context);
    let seconds = context.core.config.shutdown_timeout;
    let may_wait = seconds > 0 && !options.contains(ShutdownOptions::NOW) && !context.core.is_mid_command();
    if !may_wait || !is_anyone_behind(context) {
        return stop(context, options);
    }
    if let Some(shutdown) = &mut context.services.replication().shutdown {
        shutdown.options = options;
        return Stopping::Later;
    }
    context.core.log.notice("Waiting for replicas before shutting down.");
    context.core.stream.tell_replicas(primary::ASK_FOR_ACK);
    let until = context.db.now().plus_millis(seconds.cast_signed() * 1000);
    context.services.replication().shutdown = Some(Shutdown { options, until, askers: Vec::new() });
    super::update_conditions(context);
    Stopping::Later
}

/// False if no shutdown is waiting.
pub fn cancel<S: Replicated>(context: &mut Context<S>) -> bool {
    let Some(shutdown) = context.services.replication().shutdown.take() else { return false };
    for serial in shutdown.askers {
        if let Some(client) = context.core.clients.with_serial(serial) {
            context.unblock(client, Some(FAILED));
        }
    }
    super::update_conditions(context);
    true
}

pub(super) fn do_chores<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    let Some(Shutdown { options, until, .. }) = context.services.replication().shutdown else {
        return UnixMillis::NEVER;
    };
    S::commit(context);
    if context.db.now() < until && is_anyone_behind(context) {
        return until;
    }
    if stop(context, options) == Stopping::Ready {
        context.host.shut_down();
    } else {
        context.core.log.warning("Errors trying to shut down the server. Check the logs.");
        cancel(context);
    }
    context.db.now()
}

fn is_anyone_behind<S: Replicated>(context: &mut Context<S>) -> bool {
    let Replication { history, replicas, .. } = context.services.replication();
    replicas.iter(&context.core.clients).any(|replica| replica.lacks(history.offset()))
}

fn stop<S: Replicated>(context: &mut Context<S>, options: ShutdownOptions) -> Stopping {
    let stopping = persistence::prepare_to_stop(context, options);
    if stopping == Stopping::NotYet {
        return stopping;
    }
    let (Replication { history, replicas, .. }, core) = (context.services.replication(), &*context.core);
    let (mut total, mut current) = (0, 0);
    for replica in replicas.iter(&core.clients) {
        let behind = history.backlog.bytes_after(replica.applied.unwrap_or_default());
        if behind > 0 {
            core.log.notice(format_args!(
                "Lagging replica {replica} is {behind} bytes behind, state={}.",
                replica.state()
            ));
        }
        (total, current) = (total + 1, current + usize::from(behind == 0));
    }
    if total > 0 {
        core.log.notice(format_args!("{current} of {total} replicas are in sync when shutting down."));
    }
    if stopping == Stopping::Ready && !core.conditions.contains(Conditions::BUSY) {
        replica::disconnect(context);
    }
    stopping
}
