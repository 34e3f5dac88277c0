//! What the server tells clients without being asked: messages, keyspace events and invalidations.

mod events;
mod pubsub;
mod push;
mod tracking;

pub use pubsub::{PubSub, Topic};
pub use tracking::{Caching, Tracker, Tracking, TrackingMode};

pub(super) use events::announce;
