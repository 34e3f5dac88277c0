//! Running in the background, and talking to the system's services.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

/// A background process whose parent waits to hear that it has started.
pub struct Daemon {
    parent: PipeWriter,
    nowhere: File,
}

impl Daemon {
    /// Forks, and returns in the child alone. The parent exits once it knows how the start went.
    /// The process must not have started a thread yet.
    pub fn detach() -> io::Result<Self> {
        let nowhere = File::options().read(true).write(true).open("/dev/null")?;
        let (mut child, parent) = io::pipe()?;
        // SAFETY: with one thread, the child is a whole copy in which no lock is held.
        match unsafe { libc::fork() } {
            ..0 => return Err(io::Error::last_os_error()),
            0 => {}
            _ => {
                drop(parent);
                std::process::exit(child.read_exact(&mut [0]).is_err().into());
            }
        }
        rustix::process::setsid()?;
        dup2_stdin(&nowhere)?;
        dup2_stdout(&nowhere)?;
        Ok(Self { parent, nowhere })
    }

    /// Until now, standard error has stayed open for the reason of a failure.
    pub fn confirm_start(mut self) -> io::Result<()> {
        dup2_stderr(&self.nowhere)?;
        // The parent may have been killed, which changes nothing here.
        _ = self.parent.write_all(&[0]);
        Ok(())
    }
}

/// Lets the process outlive its terminal.
pub fn ignore_hangups() {
    // SAFETY: no handler is installed, so no code runs for the signal.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
}

/// Sends one message to a local socket, without waiting. A leading `@` marks an abstract name.
pub fn send_datagram(socket_name: &OsStr, message: &str) -> io::Result<()> {
    let address = match socket_name.as_bytes() {
        #[cfg(target_os = "linux")]
        [b'@', name @ ..] => <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name)?,
        _ => SocketAddr::from_pathname(socket_name)?,
    };
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to_addr(message.as_bytes(), &address).map(drop)
}
