//! How a list is cut into nodes, and which of them are compressed.

/// What a limit in entries allows in bytes, lest long elements make every edit slow.
const SAFETY_BYTES: usize = 8192;

/// The settings that a change to a list follows. They may differ from one call to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    pub limit: NodeLimit,
    /// How many nodes at each end stay uncompressed. Zero turns compression off.
    pub compress_depth: usize,
}

/// How large a node may grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeLimit {
    Entries(usize),
    Bytes(usize),
}

impl NodeLimit {
    /// Reads `list-max-listpack-size`: a number of entries, or -1 to -5 for 4 KB to 64 KB.
    #[inline]
    pub fn from_setting(setting: i64) -> Self {
        match setting {
            0.. => Self::Entries(setting.clamp(1, i16::MAX.into()) as usize),
            ..0 => Self::Bytes(2048 << setting.unsigned_abs().min(5)),
        }
    }

    /// Whether a listpack of `len` elements in `size` bytes is within the limit.
    #[inline]
    pub fn allows(self, len: usize, size: usize) -> bool {
        match self {
            Self::Entries(most) => len <= most && size <= SAFETY_BYTES,
            Self::Bytes(most) => size <= most,
        }
    }

    /// The limit for turning a shrinking list back into a listpack, so that it does not flip to and fro.
    #[inline]
    pub fn halved(self) -> Self {
        match self {
            Self::Entries(most) => Self::Entries(most / 2),
            Self::Bytes(most) => Self::Bytes(most / 2),
        }
    }

    /// Whether `element` is too long to share a node.
    #[inline]
    pub(super) fn is_huge(self, element: &[u8]) -> bool {
        !self.allows(0, element.len())
    }
}
