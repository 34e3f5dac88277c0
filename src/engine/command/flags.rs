//! The properties of commands and of their keys, under the names that clients know.

use std::marker::PhantomData;

/// A set of the variants of one of the enums below.
#[derive(Debug, PartialEq, Eq)]
pub struct Set<T>(u32, PhantomData<T>);

impl<T> Set<T> {
    pub const EMPTY: Self = Self(0, PhantomData);
}

impl<T> Clone for Set<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Set<T> {}

macro_rules! named_flags {
    ($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }

            pub fn named(name: &[u8]) -> Option<Self> {
                Self::ALL.iter().copied().find(|flag| name.eq_ignore_ascii_case(flag.name().as_bytes()))
            }

            pub const fn set(flags: &[Self]) -> Set<Self> {
                match flags {
                    [] => Set::EMPTY,
                    [first, rest @ ..] => Self::set(rest).with(*first),
                }
            }
        }

        impl Set<$type> {
            pub const fn with(self, flag: $type) -> Self {
                Self(self.0 | 1 << flag as u32, PhantomData)
            }

            pub const fn without(self, flag: $type) -> Self {
                Self(self.0 & !(1 << flag as u32), PhantomData)
            }

            #[inline]
            pub fn contains(self, flag: $type) -> bool {
                self.0 >> flag as u32 & 1 == 1
            }

            pub fn iter(self) -> impl Iterator<Item = $type> + Clone {
                $type::ALL.iter().copied().filter(move |&flag| self.contains(flag))
            }
        }
    };
}

named_flags! {
    /// In the order of `COMMAND INFO`, which does not show those without a name.
    Flag {
        Write = "write",
        ReadOnly = "readonly",
        DenyOom = "denyoom",
        Admin = "admin",
        PubSub = "pubsub",
        NoScript = "noscript",
        Blocking = "blocking",
        Loading = "loading",
        Stale = "stale",
        SkipMonitor = "skip_monitor",
        SkipSlowlog = "skip_slowlog",
        Asking = "asking",
        Fast = "fast",
        NoAuth = "no_auth",
        NoMandatoryKeys = "no_mandatory_keys",
        NoAsyncLoading = "no_async_loading",
        NoMulti = "no_multi",
        MovableKeys = "movablekeys",
        AllowBusy = "allow_busy",
        /// It writes no key, but may still have an effect on replicas.
        MayReplicate = "",
        /// It runs at once even within a transaction.
        NotQueued = "",
        /// It runs the transaction, and so is whatever that is.
        Commits = "",
        /// A RESP2 subscriber may send it.
        WhileSubscribed = "",
        /// It answers even a client that has turned its replies off.
        Confirms = "",
        /// Tests steer the server with it, so no pause or injected fault stands in its way.
        Controls = "",
        /// A primary and its replica send it to each other.
        OnLink = "",
        /// It fails whenever the disk does, so that whatever watches the server learns of that.
        ProbesHealth = "",
    }
}

named_flags! {
    /// An ACL category, in the order of `ACL CAT`.
    Category {
        Keyspace = "keyspace",
        Read = "read",
        Write = "write",
        Set = "set",
        SortedSet = "sortedset",
        List = "list",
        Hash = "hash",
        String = "string",
        Array = "array",
        Bitmap = "bitmap",
        HyperLogLog = "hyperloglog",
        Geo = "geo",
        Stream = "stream",
        PubSub = "pubsub",
        Admin = "admin",
        Fast = "fast",
        Slow = "slow",
        Blocking = "blocking",
        Dangerous = "dangerous",
        Connection = "connection",
        Transaction = "transaction",
        Scripting = "scripting",
    }
}

named_flags! {
    /// What a command does to a key: one of the first four, then any of the rest.
    KeyFlag {
        RO = "RO",
        RW = "RW",
        OW = "OW",
        RM = "RM",
        Access = "access",
        Update = "update",
        Insert = "insert",
        Delete = "delete",
        NotKey = "not_key",
        Incomplete = "incomplete",
        VariableFlags = "variable_flags",
    }
}

named_flags! {
    /// A chapter of the documentation.
    Group {
        Generic = "generic",
        String = "string",
        Bitmap = "bitmap",
        List = "list",
        Hash = "hash",
        Set = "set",
        SortedSet = "sorted-set",
        Geo = "geo",
        HyperLogLog = "hyperloglog",
        Stream = "stream",
        Array = "array",
        PubSub = "pubsub",
        Transactions = "transactions",
        Scripting = "scripting",
        Connection = "connection",
        Server = "server",
        Cluster = "cluster",
    }
}

impl Group {
    /// The category of its commands, unless they name another.
    pub(super) fn category(self) -> Option<Category> {
        match self {
            Self::Generic => Some(Category::Keyspace),
            Self::SortedSet => Some(Category::SortedSet),
            Self::Transactions => Some(Category::Transaction),
            _ => Category::named(self.name().as_bytes()),
        }
    }
}

impl Flag {
    /// What several commands may do only if each may.
    pub const PERMISSIONS: Set<Self> = Self::set(&[Self::Loading, Self::Stale]);
    /// What several commands do if any does.
    const DEMANDS: Set<Self> =
        Self::set(&[Self::Write, Self::DenyOom, Self::MayReplicate, Self::NoAsyncLoading]);
}

impl Set<Flag> {
    /// The flags of a command that also runs a command with the flags `inner`.
    #[inline]
    pub fn joined_with(self, inner: Self) -> Self {
        Self((self.0 | inner.0 & Flag::DEMANDS.0) & (inner.0 | !Flag::PERMISSIONS.0), PhantomData)
    }

    /// Whether the command runs the server and writes no key, so that no write stream may hold it.
    #[inline]
    pub fn only_administers(self) -> bool {
        self.contains(Flag::Admin) && !self.contains(Flag::Write)
    }

    /// `categories`, and those that these flags imply.
    pub(super) fn imply(self, categories: Set<Category>) -> Set<Category> {
        let implied = [
            (Flag::Write, Category::Write),
            (Flag::Admin, Category::Admin),
            (Flag::Admin, Category::Dangerous),
            (Flag::PubSub, Category::PubSub),
            (Flag::Blocking, Category::Blocking),
        ];
        let reads = self.contains(Flag::ReadOnly) && !categories.contains(Category::Scripting);
        let speed = if self.contains(Flag::Fast) { Category::Fast } else { Category::Slow };
        let implied =
            implied.into_iter().filter_map(|(flag, category)| self.contains(flag).then_some(category));
        implied.chain(reads.then_some(Category::Read)).fold(categories.with(speed), Set::<Category>::with)
    }
}
