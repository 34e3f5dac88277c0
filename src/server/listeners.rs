//! The sockets on which clients connect.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Interest, Registry};
use rustix::io::Errno;
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use super::{Source, StartError};
use crate::config::{BindAddress, Config};
use crate::engine::Peer;

#[derive(Default)]
pub struct Listeners {
    tcp: Vec<(Socket, Security)>,
    unix: Option<UnixListener>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Security {
    Plain,
    Tls,
}

/// Removes its file when dropped.
struct UnixListener {
    socket: Socket,
    path: PathBuf,
}

impl Listeners {
    pub fn open(config: &Config, registry: &Registry) -> Result<Self, StartError> {
        let mut listeners = Self::default();
        listeners.reopen_tcp(config, registry)?;
        if let Some(path) = &config.unixsocket {
            let opened = UnixListener::open(&config.dir.join(path), config, registry);
            listeners.unix = Some(opened.map_err(|source| StartError::Unix { path: path.clone(), source })?);
        }
        Ok(listeners)
    }

    /// The old sockets close first, since the new ones may need their addresses.
    pub fn reopen_tcp(&mut self, config: &Config, registry: &Registry) -> Result<(), StartError> {
        self.tcp.clear();
        let ports = [(config.port, Security::Plain), (config.tls_port, Security::Tls)]
            .into_iter()
            .filter(|&(port, _)| port != 0);
        for (port, security) in ports {
            let sockets = listen_on_each(&config.bind, port, config, registry)?;
            self.tcp.extend(sockets.into_iter().map(|socket| (socket, security)));
        }
        Ok(())
    }

    /// The kinds of connection that can be made.
    pub fn kinds(&self) -> impl Iterator<Item = &str> {
        let has = |wanted| self.tcp.iter().any(|&(_, security)| security == wanted);
        let kinds =
            [("tcp", has(Security::Plain)), ("tls", has(Security::Tls)), ("unix", self.unix.is_some())];
        kinds.into_iter().filter_map(|(kind, is_open)| is_open.then_some(kind))
    }

    /// A connection that is waiting on any of the sockets.
    pub fn accept(&self, config: &Config) -> io::Result<Option<(Socket, Peer, Security)>> {
        let tcp = self.tcp.iter().map(|(socket, security)| (socket, *security));
        for (listener, security) in tcp.chain(self.unix.as_ref().map(|unix| (&unix.socket, Security::Plain)))
        {
            loop {
                match listener.accept() {
                    // One that cannot be set up has been reset by its client already.
                    Ok((socket, address)) => match set_up(&socket, &address, config) {
                        Ok(peer) => return Ok(Some((socket, peer, security))),
                        Err(_) => continue,
                    },
                    Err(error)
                        if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::Interrupted) => {}
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(None)
    }
}

fn set_up(socket: &Socket, address: &SockAddr, config: &Config) -> io::Result<Peer> {
    const PROBES: u32 = 3;

    socket.set_nonblocking(true)?;
    let Some(address) = address.as_socket() else { return Ok(Peer::Unix) };
    socket.set_tcp_nodelay(true)?;
    if config.tcp_keepalive > 0 {
        // Linux takes no more than this many seconds.
        let idle = Duration::from_secs(config.tcp_keepalive.min(32_767));
        let interval = (idle / PROBES).max(Duration::from_secs(1));
        socket.set_tcp_keepalive(
            &TcpKeepalive::new().with_time(idle).with_interval(interval).with_retries(PROBES),
        )?;
    }
    Ok(Peer::Tcp(address))
}

pub fn listen_on_each(
    addresses: &[BindAddress],
    port: u16,
    config: &Config,
    registry: &Registry,
) -> Result<Vec<Socket>, StartError> {
    let open = |address: &BindAddress| match listen_tcp(address, port, config, registry) {
        Ok(socket) => Some(Ok(socket)),
        Err(error) if is_dispensable(address, &error) => None,
        Err(source) => {
            Some(Err(StartError::Tcp { address: format!("{}:{port}", address.host), port, source }))
        }
    };
    addresses.iter().filter_map(open).collect()
}

fn listen_tcp(address: &BindAddress, port: u16, config: &Config, registry: &Registry) -> io::Result<Socket> {
    let address: SocketAddr = match address.host.as_str() {
        "*" => (Ipv4Addr::UNSPECIFIED, port).into(),
        "::*" => (Ipv6Addr::UNSPECIFIED, port).into(),
        // As in Redis, a host name stands for its IPv4 address if it has one.
        host => (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(Errno::ADDRNOTAVAIL)?,
    };
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    #[cfg(target_os = "linux")]
    if config.socket_mark_id != 0 {
        socket.set_mark(config.socket_mark_id)?;
    }
    socket.bind(&address.into())?;
    listen(socket, config, registry)
}

/// Whether the machine lacks the address family, or lacks an address that is marked optional.
fn is_dispensable(address: &BindAddress, error: &io::Error) -> bool {
    match Errno::from_io_error(error) {
        Some(Errno::AFNOSUPPORT | Errno::PROTONOSUPPORT) => true,
        Some(Errno::ADDRNOTAVAIL) => address.optional,
        _ => false,
    }
}

fn listen(socket: Socket, config: &Config, registry: &Registry) -> io::Result<Socket> {
    socket.listen(config.tcp_backlog)?;
    socket.set_nonblocking(true)?;
    registry.register(&mut SourceFd(&socket.as_raw_fd()), Source::Listener.into(), Interest::READABLE)?;
    Ok(socket)
}

impl UnixListener {
    fn open(path: &Path, config: &Config, registry: &Registry) -> io::Result<Self> {
        let too_long =
            |_| io::Error::other("the path is too long for a Unix socket (about 100 bytes at most)");
        // The limit is on the path as it is given to the kernel, so a shorter spelling may fit.
        let relative = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
        let address = SockAddr::unix(relative.unwrap_or(path)).map_err(too_long)?;
        // A socket that a dead server left behind is in the way. Any other file is not ours to delete.
        if fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
            fs::remove_file(path)?;
        }
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&address)?;
        if config.unixsocketperm != 0 {
            fs::set_permissions(path, Permissions::from_mode(config.unixsocketperm))?;
        }
        Ok(Self { socket: listen(socket, config, registry)?, path: path.into() })
    }
}

impl Drop for UnixListener {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
