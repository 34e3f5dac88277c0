//! Socket calls that the standard library lacks.

use std::io;
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvFlags, recv};

/// Appends up to `limit` bytes to `buffer`, which has room for them, without clearing that room first.
#[inline]
pub fn receive(socket: impl AsFd, buffer: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    let ((received, _), _) = recv(socket, &mut buffer.spare_capacity_mut()[..limit], RecvFlags::empty())?;
    let count = received.len();
    // SAFETY: the kernel has initialised that many bytes of the spare capacity.
    unsafe { buffer.set_len(buffer.len() + count) };
    Ok(count)
}

/// Whether the other end has closed, even if what it sent before is still unread.
pub fn has_hung_up(socket: impl AsFd) -> bool {
    #[cfg(target_os = "linux")]
    let closed = PollFlags::RDHUP | PollFlags::HUP;
    #[cfg(not(target_os = "linux"))]
    let closed = PollFlags::HUP;
    poll(&mut [PollFd::new(&socket, closed)], Some(&Timespec::default())) == Ok(1)
}
