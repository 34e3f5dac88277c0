//! The table of settings, in one file for each area. A row reads:
//!
//! ```text
//! /// One line of help.
//! Support field or "alias": Type = default, Syntax => check, FLAG, FLAG;
//! ```
//!
//! The setting's name is the field's, with dashes. The alias, the check and the flags are optional.
//! After a change, run the tests with `KERMES_BLESS=1`, which rewrites the reference in `docs/configuration.md`.
//!
//! A fixed setting that Redis lacks is hidden, since tools set again all that `CONFIG GET *` shows but for
//! the fixed ones that they know.

#[macro_use]
mod cluster;
#[macro_use]
mod data;
#[macro_use]
mod network;
#[macro_use]
mod persistence;
#[macro_use]
mod process;
#[macro_use]
mod replication;
#[macro_use]
mod security;

use std::path::PathBuf;

use super::checks;
use super::choices::*;
use super::events::*;
use super::lists::*;
use super::rename::Rename;
use super::setting::{Flags, Setting, Support};
use super::syntax::*;
use super::users::UserLine;

const ONE_CHANNEL: &str = "Kermes sends a full sync on the one connection that it has with a replica";
const NO_SYNC_FILES: &str = "Kermes keeps no file of a full sync unless there are save points";
const PLAIN_KEYS: &str = "Kermes reads only keys that are not encrypted";
const CURVES_ONLY: &str = "Kermes exchanges keys over elliptic curves only";
const SESSIONS_BY_COUNT: &str = "Kermes bounds its TLS sessions by number only";
const NO_CLUSTER: &str = "Kermes is a single node, with no cluster mode";
const NO_MODULES: &str = "Kermes loads no modules";
const HUGE_PAGES: &str = "A large heap is faster on huge pages; the system can still refuse them";
const ALWAYS_CHECKED: &str = "Kermes checks every value in depth as it loads";
const NO_TICK: &str = "Kermes does background work when it is due, not on a periodic tick";
const OWN_BATCHING: &str = "Kermes sizes its own batches of work";
const NO_CRASH_REPORT: &str = "Kermes has no crash report or watchdog";

/// A line of a file that is not a setting.
#[derive(Clone, Copy)]
pub(super) enum Directive {
    Include,
    Rename,
    User,
    /// Redis skips it too.
    Obsolete,
    Refused(&'static str),
}

pub(super) const DIRECTIVES: &[(&str, Directive)] = &[
    ("include", Directive::Include),
    ("io-threads-do-reads", Directive::Obsolete),
    ("list-max-ziplist-entries", Directive::Obsolete),
    ("list-max-ziplist-value", Directive::Obsolete),
    ("lua-replicate-commands", Directive::Obsolete),
    ("loadmodule", Directive::Refused(NO_MODULES)),
    ("rename-command", Directive::Rename),
    ("sentinel", Directive::Refused("Kermes has no Sentinel mode")),
    ("user", Directive::User),
];

/// Hands the rows so far to the next area's macro, which adds its own and calls back.
/// After the last area, it declares them all.
macro_rules! rows {
    ([$area:ident $($later:ident)*] $($rows:tt)*) => {
        $area! { [$($later)*] $($rows)* }
    };
    ([] $(
        #[doc = $help:literal]
        $support:ident $(($reason:expr))? $field:ident $(or $alias:literal)*: $type:ty = $default:expr,
        $syntax:expr $(=> $check:ident)? $(, $flag:ident)*;
    )*) => {
        /// The value of every setting. Paths other than `dir` are as given, and start from `dir`.
        #[derive(Clone, Debug)]
        pub struct Config {
            /// The absolute path of the configuration file, if there is one.
            pub source: Option<PathBuf>,
            pub renames: Vec<Rename>,
            pub users: Vec<UserLine>,
            $(#[doc = $help] pub $field: $type,)*
        }

        impl Default for Config {
            fn default() -> Self {
                Self { source: None, renames: Vec::new(), users: Vec::new(), $($field: $default,)* }
            }
        }

        pub static SETTINGS: &[Setting] = &[$(Setting {
            name: as_text(&const { dashed::<{ stringify!($field).len() }>(stringify!($field)) }),
            aliases: &[$($alias),*],
            help: $help.trim_ascii(),
            support: Support::$support $(($reason))?,
            flags: Flags::empty()$(.union(Flags::$flag))*,
            is_list: is_list::<$type, _>(&$syntax),
            describe: || Syntax::<$type>::describe(&$syntax),
            show: |config| $syntax.show(&config.$field),
            read: |config, words| $syntax.read(words, &mut config.$field),
            check: |_config| Ok(())$(.and(checks::$check(&_config.$field, _config)))?,
        }),*];
    };
}

rows! { [network process data security persistence replication cluster] }

const fn is_list<T, S: Syntax<T>>(_: &S) -> bool {
    S::IS_LIST
}

const fn dashed<const LENGTH: usize>(field: &str) -> [u8; LENGTH] {
    let mut name = [b'-'; LENGTH];
    let mut index = 0;
    while index < LENGTH {
        if field.as_bytes()[index] != b'_' {
            name[index] = field.as_bytes()[index];
        }
        index += 1;
    }
    name
}

const fn as_text(name: &[u8]) -> &str {
    let Ok(text) = str::from_utf8(name) else { panic!("a field's name is text") };
    text
}
