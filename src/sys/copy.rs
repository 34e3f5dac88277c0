//! Copying a few bytes without a call to `memcpy`, which costs more than the copy.

/// # Safety
/// `to` is valid for writing `bytes.len()` bytes, and does not overlap `bytes`.
#[inline(always)]
pub unsafe fn copy_bytes(bytes: &[u8], to: *mut u8) {
    let (from, len) = (bytes.as_ptr(), bytes.len());
    // Two pieces of a fixed size, one from each end, cover any length up to twice that size.
    let copy_ends = |size: usize| {
        // SAFETY: every caller below has `size <= len`, so both pieces lie within both ranges.
        unsafe {
            to.copy_from_nonoverlapping(from, size);
            to.add(len - size).copy_from_nonoverlapping(from.add(len - size), size);
        }
    };
    if len >= 8 {
        match len {
            ..16 => copy_ends(8),
            16..=32 => copy_ends(16),
            // SAFETY: this is what the caller promised to be valid.
            _ => unsafe { to.copy_from_nonoverlapping(from, len) },
        }
    } else {
        match len {
            4.. => copy_ends(4),
            2.. => copy_ends(2),
            1 => copy_ends(1),
            0 => {}
        }
    }
}

/// Up to eight bytes in a register: the first `len` of `word`, least significant first.
#[derive(Clone, Copy)]
pub struct Short {
    pub word: u64,
    pub len: usize,
}

/// Appends `head`, `body` and `tail` with one check for room.
#[inline(always)]
pub fn append_framed(buffer: &mut Vec<u8>, head: Short, body: &[u8], tail: [u8; 2]) {
    const WORD: usize = size_of::<u64>();
    let head_len = head.len.min(WORD);
    buffer.reserve(WORD + body.len() + tail.len());
    // SAFETY: the room for all three has been reserved, and the new length covers only what is written.
    unsafe {
        let len = buffer.len();
        let end = buffer.as_mut_ptr().add(len);
        end.cast::<[u8; WORD]>().write(head.word.to_le_bytes());
        copy_bytes(body, end.add(head_len));
        end.add(head_len + body.len()).cast::<[u8; 2]>().write(tail);
        buffer.set_len(len + head_len + body.len() + tail.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_bodies_of_every_small_length() {
        for len in 0..70 {
            let body: Vec<u8> = (0..len).collect();
            let mut buffer = b"old".to_vec();
            append_framed(
                &mut buffer,
                Short { word: u64::from_le_bytes(*b"abcdefgh"), len: 3 },
                &body,
                *b"yz",
            );
            assert_eq!(buffer, [b"oldabc", &body[..], b"yz"].concat());
        }
    }
}
