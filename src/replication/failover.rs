//! Trading places with a replica, so that no write is lost.
//!
//! Writes are held until a replica has them all. This server then becomes its replica, and asks it
//! in the same breath to become a primary, so there are never two.

use super::{Replicated, primary};
use crate::config::PrimaryAddress;
use crate::engine::Context;
use crate::sys::UnixMillis;

pub enum Failover {
    CatchingUp(Plan),
    /// The successor has been chosen, and has yet to answer.
    HandingOver,
}

pub struct Plan {
    /// Without one, the first replica to catch up will do.
    pub target: Option<PrimaryAddress>,
    pub until: UnixMillis,
    /// The target takes over once the time is up, whatever it lacks.
    pub is_forced: bool,
}

pub fn start<S: Replicated>(context: &mut Context<S>, plan: Plan) {
    let target = plan.target.as_ref().map_or("any replica".into(), PrimaryAddress::to_string);
    context.core.log.notice(format_args!("FAILOVER requested to {target}."));
    context.services.replication().failover = Some(Failover::CatchingUp(plan));
    context.core.stream.tell_replicas(primary::ASK_FOR_ACK);
    super::update_conditions(context);
}

/// Stays a primary, or becomes one again.
pub fn abort<S: Replicated>(context: &mut Context<S>, reason: &str) {
    context.core.log.notice(format_args!("FAILOVER aborted: {reason}"));
    context.services.replication().failover = None;
    super::set_primary(context, None);
}

pub(super) fn do_chores<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    if context.services.replication().failover.is_some() {
        S::commit(context);
    }
    let (replication, core) = (context.services.replication(), &*context.core);
    let Some(Failover::CatchingUp(plan)) = &replication.failover else { return UnixMillis::NEVER };
    let ready = replication.replicas.iter(&core.clients).find(|replica| {
        replica.applied == Some(replication.history.offset())
            && plan.target.as_ref().is_none_or(|target| *target == replica.address)
    });
    let successor = match (ready, &plan.target) {
        (Some(replica), _) => {
            core.log.notice(format_args!("Failover target {replica} is synced, failing over."));
            replica.address.clone()
        }
        _ if context.db.now() < plan.until => return plan.until,
        (None, Some(target)) if plan.is_forced => {
            core.log.notice(format_args!("FAILOVER to {target} time out exceeded, failing over."));
            target.clone()
        }
        _ => {
            abort(context, "Replica never caught up before timeout");
            return UnixMillis::NEVER;
        }
    };
    replication.failover = Some(Failover::HandingOver);
    super::set_primary(context, Some(successor));
    UnixMillis::NEVER
}
