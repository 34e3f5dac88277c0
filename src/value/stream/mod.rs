//! Streams: a log of entries, the groups that read it, and what its producers have added lately.

mod group;
mod id;
mod log;
mod node;
mod producers;
#[cfg(test)]
mod tests;
mod trim;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub use group::{Consumer, Delivery, Group, Pending};
pub use id::Id;
pub use log::{Log, NewId, NodeLimit, Refusal};
pub use node::{Fields, Record};
pub use producers::{Producers, Retention, fingerprint};
use ref_cast::RefCast;
pub use trim::{Precision, Threshold, Trim, Trimmed};

use super::{Body, BodyMut, Entry, Kind, Typed, Value};
use crate::collections::footprint::{Footprint, Progress};
use crate::sys::{Mover, UnixMillis};

/// The name of a group, a consumer, a producer or a message, shared by the maps that mention it.
pub type Name = Arc<[u8]>;

#[derive(RefCast)]
#[repr(transparent)]
pub struct Stream(Entry);

/// The parts of a stream, which can be borrowed side by side.
#[derive(Clone, Default)]
pub struct Parts {
    pub log: Log,
    pub groups: BTreeMap<Name, Group>,
    pub producers: Producers,
}

/// What removing an entry does about the groups that still need it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// It stays in their pending lists.
    #[default]
    Keep,
    /// It leaves their pending lists too.
    Delete,
    /// It is not removed until every group has read and acknowledged it.
    Respect,
}

impl References {
    /// Prepares `groups` for the removal of an entry. `None` if it must stay, else how many
    /// pending lists it has left.
    fn release(self, groups: &mut BTreeMap<Name, Group>, id: Id) -> Option<usize> {
        match self {
            Self::Keep => Some(0),
            Self::Delete => Some(groups.values_mut().map(|group| usize::from(group.acknowledge(id))).sum()),
            Self::Respect => (!groups.values().any(|group| group.needs(id))).then_some(0),
        }
    }
}

/// What came of a request to delete an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Done,
    StillNeeded,
    /// There is no such entry.
    Missing,
    /// The entry had gone already, and now it has left the pending lists too.
    Unreferenced,
}

impl Parts {
    pub fn delete(&mut self, id: Id, references: References) -> Deletion {
        match references.release(&mut self.groups, id) {
            None => Deletion::StillNeeded,
            Some(_) if self.log.delete(id) => Deletion::Done,
            Some(0) => Deletion::Missing,
            Some(_) => Deletion::Unreferenced,
        }
    }

    pub fn trim(&mut self, trim: Trim) -> Trimmed {
        self.log.trim(trim, |id| trim.references.release(&mut self.groups, id).is_some())
    }

    /// A group, with the log that it reads.
    pub fn group_mut(&mut self, name: &[u8]) -> Option<(&mut Group, &Log)> {
        Some((self.groups.get_mut(name)?, &self.log))
    }

    /// Panics unless every part is consistent.
    pub fn verify(&self) {
        self.log.verify();
        self.groups.values().for_each(Group::verify);
        self.producers.verify();
    }
}

const ALWAYS_BOXED: &str = "a stream is never packed";

impl Deref for Stream {
    type Target = Parts;

    #[inline]
    fn deref(&self) -> &Parts {
        let Body::Large(parts) = self.0.body() else { unreachable!("{ALWAYS_BOXED}") };
        parts
    }
}

impl DerefMut for Stream {
    #[inline]
    fn deref_mut(&mut self) -> &mut Parts {
        let BodyMut::Large(parts) = self.0.body_mut() else { unreachable!("{ALWAYS_BOXED}") };
        parts
    }
}

impl Value for Stream {
    #[inline]
    fn size(&self) -> usize {
        self.log.len()
    }

    fn encoding(&self) -> &'static str {
        "stream"
    }

    /// An empty stream still has its last id and its groups.
    fn is_vacant(&self) -> bool {
        false
    }

    #[inline]
    fn part_deadline(&self) -> Option<UnixMillis> {
        self.producers.deadline()
    }
}

impl Typed for Stream {
    const KIND: Kind = Kind::Stream;

    fn new(key: &[u8]) -> Self {
        Self(Entry::boxed(key, Kind::Stream, Parts::default()))
    }
}

impl From<Stream> for Entry {
    fn from(stream: Stream) -> Self {
        stream.0
    }
}

impl Footprint for Parts {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.log.nodes.heap_bytes(samples)
            + self.groups.heap_bytes(samples)
            + self.producers.heap_bytes(samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        let (id, node) = self.log.nodes.range_mut(Id::from_number(progress.0)..).next()?;
        node.compact(Progress::default(), mover);
        id.number().checked_add(1).map(Progress)
    }
}
