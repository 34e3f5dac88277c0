//! Values that are picked by name from a fixed set.

use std::fmt;

use bitflags::{Flags, bitflags};

use super::syntax::{Reason, Syntax, lookup};

pub(super) trait Choice: Copy + PartialEq + 'static {
    /// In the order of Redis's error text. A value is shown by the first name that it has.
    const NAMES: &[(&str, Self)];

    fn name(self) -> Option<&'static str> {
        Self::NAMES.iter().find(|(_, value)| *value == self).map(|&(name, _)| name)
    }

    fn list_names(quote: &str) -> String {
        Vec::from_iter(Self::NAMES.iter().map(|(name, _)| format!("{quote}{name}{quote}"))).join(", ")
    }

    fn unknown_name() -> Reason {
        format!("argument(s) must be one of the following: {}", Self::list_names("")).into()
    }
}

pub(super) struct OneOf;

impl<T: Choice + fmt::Display> Syntax<T> for OneOf {
    fn read(&self, words: &[&[u8]], value: &mut T) -> Result<(), Reason> {
        *value = lookup(T::NAMES, words[0]).ok_or_else(T::unknown_name)?;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        T::list_names("`")
    }
}

/// One or more names, whose flags add up.
pub(super) struct AnyOf;

impl<T: Choice + Flags> Syntax<T> for AnyOf {
    const IS_LIST: bool = true;

    fn read(&self, words: &[&[u8]], value: &mut T) -> Result<(), Reason> {
        let flags =
            words.iter().try_fold(T::empty(), |flags, word| Some(flags.union(lookup(T::NAMES, word)?)));
        *value = flags.filter(|_| !words.is_empty()).ok_or_else(T::unknown_name)?;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        let parts = || Vec::from_iter(value.iter().filter_map(T::name)).join(" ").into();
        value.name().map_or_else(parts, Vec::from)
    }

    fn describe(&self) -> String {
        format!("any of {}", T::list_names("`"))
    }
}

macro_rules! choices {
    ($($(#[$meta:meta])* $choice:ident { $($variant:ident = $($name:literal)|+),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $choice {
            $($variant),+
        }

        impl Choice for $choice {
            const NAMES: &[(&str, Self)] = &[$($(($name, Self::$variant)),+),+];
        }

        impl fmt::Display for $choice {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(self.name().ok_or(fmt::Error)?)
            }
        }
    )+};
}

choices! {
    /// From the most talkative to the least.
    #[derive(PartialOrd, Ord)]
    LogLevel { Debug = "debug", Verbose = "verbose", Notice = "notice", Warning = "warning", Nothing = "nothing" }

    /// Who may do something dangerous: nobody, anybody, or clients on this machine.
    Permission { No = "no", Yes = "yes", Local = "local" }

    MaxmemoryPolicy {
        VolatileLru = "volatile-lru",
        VolatileLfu = "volatile-lfu",
        VolatileRandom = "volatile-random",
        VolatileTtl = "volatile-ttl",
        VolatileLrm = "volatile-lrm",
        AllKeysLru = "allkeys-lru",
        AllKeysLfu = "allkeys-lfu",
        AllKeysRandom = "allkeys-random",
        AllKeysLrm = "allkeys-lrm",
        NoEviction = "noeviction",
    }

    SyslogFacility {
        User = "user",
        Local0 = "local0",
        Local1 = "local1",
        Local2 = "local2",
        Local3 = "local3",
        Local4 = "local4",
        Local5 = "local5",
        Local6 = "local6",
        Local7 = "local7",
    }

    Supervisor { Upstart = "upstart", Systemd = "systemd", Auto = "auto", No = "no" }
    OomScoreMode { No = "no", Relative = "yes" | "relative", Absolute = "absolute" }
    AppendFsync { EverySecond = "everysec", Always = "always", No = "no" }
    PayloadChecks { No = "no", Yes = "yes", Clients = "clients" }
    DisklessLoad { Disabled = "disabled", OnEmptyDb = "on-empty-db", SwapDb = "swapdb", FlushDb = "flushdb" }
    PropagationErrors { Ignore = "ignore", Panic = "panic", PanicOnReplicas = "panic-on-replicas" }
    ChannelAccess { All = "allchannels", None = "resetchannels" }
    ClientCertificates { No = "no", Required = "yes", Optional = "optional" }
    UserField { CommonName = "CN", Off = "off" }
    EndpointType { Ip = "ip", Hostname = "hostname", Unknown = "unknown-endpoint" }
}

bitflags! {
    /// The options of `SHUTDOWN`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ShutdownOptions: u8 {
        const SAVE = 1;
        const NOSAVE = 1 << 1;
        const NOW = 1 << 2;
        const FORCE = 1 << 3;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct SlotStatistics: u8 {
        const CPU = 1;
        const NETWORK = 1 << 1;
        const MEMORY = 1 << 2;
    }
}

impl Choice for ShutdownOptions {
    const NAMES: &[(&str, Self)] = &[
        ("default", Self::empty()),
        ("save", Self::SAVE),
        ("nosave", Self::NOSAVE),
        ("now", Self::NOW),
        ("force", Self::FORCE),
    ];
}

impl Choice for SlotStatistics {
    const NAMES: &[(&str, Self)] = &[
        ("no", Self::empty()),
        ("yes", Self::all()),
        ("cpu", Self::CPU),
        ("net", Self::NETWORK),
        ("mem", Self::MEMORY),
    ];
}
