//! The hooks through which the layers above the engine take part in its loop.

use super::Context;
use crate::collections::footprint::Progress;
use crate::config::ShutdownOptions;
use crate::sys::{Mover, UnixMillis};

pub trait Services: Sized + 'static {
    /// Hands the write stream to its readers. It is called before any reply leaves.
    fn commit(context: &mut Context<Self>);

    /// Does a short step of whatever is due, and returns when there will be more.
    fn do_chores(context: &mut Context<Self>) -> UnixMillis;

    /// Their part in defragmenting, as in [`Footprint`](crate::collections::footprint::Footprint).
    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress>;

    fn prepare_to_stop(context: &mut Context<Self>, options: ShutdownOptions) -> Stopping;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopping {
    Ready,
    /// The running command must end first.
    NotYet,
    /// Replicas are catching up. The chores will stop the server, or give up.
    Later,
    /// Data would be lost. The log says why.
    Refused,
}
