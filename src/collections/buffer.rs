//! Where a packed structure keeps its bytes.

use std::ops::Range;

/// Resizable bytes. A listpack or intset works the same in a vector, in a quicklist's node or
/// inline in a key's entry.
pub trait Buffer: AsRef<[u8]> + AsMut<[u8]> {
    /// Replaces `range` with `len` bytes of no particular value, and returns them to be filled.
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8];
}

impl Buffer for Vec<u8> {
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let old_len = self.len();
        let new_len = old_len - range.len() + len;
        self.resize(old_len.max(new_len), 0);
        self.copy_within(range.end..old_len, range.start + len);
        self.truncate(new_len);
        &mut self[range.start..][..len]
    }
}

impl<B: Buffer> Buffer for &mut B {
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        (**self).splice(range, len)
    }
}
