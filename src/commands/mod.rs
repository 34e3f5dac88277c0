//! The commands, one file or folder per family, each declared beside its handler.
//! Nothing here knows of encodings or sockets.

mod array;
mod bitmap;
mod connection;
mod control;
mod geo;
mod hash;
mod hyperloglog;
mod keys;
mod list;
mod pubsub;
#[cfg(test)]
mod reference;
mod replication;
mod scripting;
mod server;
mod services;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;
mod support;
#[cfg(test)]
mod tests;
mod transactions;

pub use control::{Directive, obey};
use rand::SeedableRng;
use rand::rand_core::UnwrapErr;
use rand::rngs::{SmallRng, SysRng};
pub use services::Services;

use crate::collections::Hasher;
use crate::config::{Config, StartError};
use crate::engine::{self, command};

const FAMILIES: &[Family] = &[
    bitmap::FAMILY,
    bitmap::bitfield::FAMILY,
    array::FAMILY,
    array::cursor::FAMILY,
    array::reduce::FAMILY,
    array::search::FAMILY,
    connection::FAMILY,
    control::FAMILY,
    geo::FAMILY,
    geo::search::FAMILY,
    hash::FAMILY,
    hash::deadlines::FAMILY,
    hash::write::FAMILY,
    hyperloglog::FAMILY,
    keys::FAMILY,
    keys::dump::ASKING_FAMILY,
    keys::dump::FAMILY,
    keys::expire::FAMILY,
    keys::migrate::FAMILY,
    keys::object::FAMILY,
    keys::search::FAMILY,
    list::FAMILY,
    list::ends::FAMILY,
    pubsub::FAMILY,
    replication::FAMILY,
    replication::waiting::FAMILY,
    scripting::eval::FAMILY,
    scripting::functions::FAMILY,
    server::absent::CLUSTER_FAMILY,
    server::absent::SERVER_FAMILY,
    server::acl::FAMILY,
    server::admin::FAMILY,
    server::art::FAMILY,
    server::command::FAMILY,
    server::config::FAMILY,
    server::databases::FAMILY,
    server::debug::FAMILY,
    server::hot_keys::FAMILY,
    server::info::FAMILY,
    server::latency::FAMILY,
    server::memory::FAMILY,
    server::persistence::FAMILY,
    server::slow_log::FAMILY,
    set::FAMILY,
    set::algebra::FAMILY,
    sort::FAMILY,
    sorted_set::FAMILY,
    sorted_set::add::FAMILY,
    sorted_set::combine::FAMILY,
    sorted_set::pop::FAMILY,
    sorted_set::range::FAMILY,
    stream::add::FAMILY,
    stream::claim::FAMILY,
    stream::delete::FAMILY,
    stream::groups::FAMILY,
    stream::info::FAMILY,
    stream::metadata::FAMILY,
    stream::pending::FAMILY,
    stream::range::FAMILY,
    stream::read::FAMILY,
    string::FAMILY,
    string::counters::FAMILY,
    string::increx::FAMILY,
    string::lcs::FAMILY,
    string::set::FAMILY,
    transactions::FAMILY,
];

pub type Engine = engine::Engine<Services>;
pub type CommandTable = command::CommandTable<Services>;
type Call<'a> = engine::Call<'a, Services>;
type Command = command::Command<Services>;
type Family = command::Family<Services>;
type Listed = command::Listed<Services>;

pub fn table() -> CommandTable {
    CommandTable::new(FAMILIES)
}

/// An empty engine that knows every command.
pub fn engine(config: Config, hasher: Hasher, mut rng: SmallRng) -> Result<Engine, StartError> {
    let (services, mut table) = (Services::new(&mut rng), table());
    for rename in &config.renames {
        table.rename(&rename.old.0, &rename.new.0).map_err(|reason| rename.fault(reason))?;
    }
    Engine::new(config, table, services, hasher, rng)
}

pub fn unpredictable_rng() -> SmallRng {
    SmallRng::from_rng(&mut UnwrapErr(SysRng))
}

/// The vocabulary of declarations and handlers, which nearly every family needs.
mod prelude {
    pub(super) use super::support::args::{self, Keyword, Options};
    pub(super) use super::{Call, Command, Family};
    pub(super) use crate::engine::command::Flag::*;
    pub(super) use crate::engine::command::KeyFlag::*;
    pub(super) use crate::engine::command::{Category, Group, Keys};
    pub(super) use crate::engine::{Error, Outcome};
    pub(super) use crate::keyspace::{Class, Event};
    pub(super) use crate::resp::Reply;
}
