//! The settings of a server that runs within another program.

use super::loader::Loader;
use super::start_error::{Origin, Place, StartError};
use super::{Config, Setting};
use crate::resp::quote;

const OWNED: &str = "the process belongs to the program that embeds the server";
const NO_SIGNALS: &str = "an embedded server handles no signals";
const SHARED_HEAP: &str =
    "an embedded server shares the program's allocator, so it can neither measure nor manage its memory";

/// Each setting that cannot work there, the only value that it may have, and why.
const LIMITS: &[(&str, &str, &str)] = &[
    ("daemonize", "no", OWNED),
    ("supervised", "no", OWNED),
    ("pidfile", "", OWNED),
    ("set-proc-title", "no", OWNED),
    ("oom-score-adj", "no", OWNED),
    ("server-cpulist", "", OWNED),
    ("bio-cpulist", "", OWNED),
    ("shutdown-on-stdin-close", "no", OWNED),
    ("shutdown-on-sigint", "default", NO_SIGNALS),
    ("shutdown-on-sigterm", "default", NO_SIGNALS),
    ("maxmemory", "0", SHARED_HEAP),
    ("activedefrag", "no", SHARED_HEAP),
    ("jemalloc-bg-thread", "no", SHARED_HEAP),
];

impl Config {
    /// These settings, changed by pairs of a name and a value.
    pub fn with_pairs(self, pairs: &[(String, String)]) -> Result<Self, StartError> {
        let mut loader = Loader::default();
        loader.config = self;
        for (number, (name, value)) in (1..).zip(pairs) {
            // A directive such as `rename-command` takes its words as a file has them.
            let is_setting = Setting::find(name.as_bytes()).is_some();
            let value = if is_setting { &quote(value.as_bytes()) } else { value };
            loader.read_line(
                format!("{name} {value}").as_bytes(),
                &Place { origin: Origin::Program, number },
            )?;
        }
        loader.finish()
    }

    /// The name of a setting that an embedded server could not honour, and the reason.
    pub fn obstacle_to_embedding(&self) -> Option<(&'static str, &'static str)> {
        let value = |name: &str| (Setting::find(name.as_bytes()).expect("it is in the table").1.show)(self);
        let mut broken = LIMITS.iter().filter(|(name, allowed, _)| value(name) != allowed.as_bytes());
        broken.next().map(|&(name, _, reason)| (name, reason))
    }
}
