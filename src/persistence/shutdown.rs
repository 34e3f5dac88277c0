//! Getting everything onto the disk before the server stops.

use super::job::JobKind;
use super::{Durable, abandon_job, log, snapshot};
use crate::config::ShutdownOptions;
use crate::engine::{Context, Stopping};

pub fn prepare_to_stop<S: Durable>(context: &mut Context<S>, options: ShutdownOptions) -> Stopping {
    // What has been loaded so far must not replace the files that it comes from.
    let persistence = context.services.persistence();
    if persistence.loader.is_some() || persistence.is_replacing {
        return Stopping::Ready;
    }
    if context.core.is_mid_command() && saves_on_stop(context, options) {
        return Stopping::NotYet;
    }
    let is_forced = options.contains(ShutdownOptions::FORCE);
    abandon_job(context, JobKind::Snapshot);
    abandon_job(context, JobKind::Rewrite);
    if let Err(error) = log::make_durable(context) {
        context.core.log.warning(format_args!("Error writing the append only file, can't exit: {error}"));
        if !is_forced {
            return Stopping::Refused;
        }
    }
    if saves_on_stop(context, options) {
        context.core.log.notice("Saving the final RDB snapshot before exiting.");
        if snapshot::save(context).is_err() && !is_forced {
            context.core.log.warning("Error trying to save the DB, can't exit.");
            return Stopping::Refused;
        }
    }
    Stopping::Ready
}

fn saves_on_stop<S>(context: &Context<S>, options: ShutdownOptions) -> bool {
    let by_default = !context.core.config.save.is_empty() && !options.contains(ShutdownOptions::NOSAVE);
    by_default || options.contains(ShutdownOptions::SAVE)
}
