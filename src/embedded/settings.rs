//! The defaults that suit a server within a test, and where clients find it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use rand::Rng;
use socket2::{Domain, Socket, Type};

use super::Error;
use crate::commands::unpredictable_rng;
use crate::config::{BindAddress, Config, LogLevel, Permission};

/// The whole configuration, and a socket that keeps others off its port.
pub fn configure(pairs: &[(String, String)]) -> Result<(Config, Option<Socket>), Error> {
    let is_given = |wanted: &str| pairs.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted));
    let (port, reservation) = reserve_port().map_err(Error::start)?;
    let mut defaults = Config {
        port,
        bind: vec![BindAddress::new("127.0.0.1")],
        save: Vec::new(),
        enable_kermes_command: Permission::Local,
        set_proc_title: false,
        jemalloc_bg_thread: false,
        ..Config::default()
    };
    if !is_given("logfile") && !is_given("syslog-enabled") {
        defaults.loglevel = LogLevel::Nothing;
    }
    // It must not load a snapshot that happens to lie in the current directory, nor overwrite one.
    if !is_given("dir") {
        defaults.dbfilename = format!("dump-{:016x}.rdb", unpredictable_rng().next_u64()).into();
    }
    let config = defaults.with_pairs(pairs).map_err(|error| Error::Setting(error.to_string()))?;
    match config.obstacle_to_embedding() {
        Some((name, reason)) => Err(Error::Setting(format!("{name} cannot be used: {reason}"))),
        None => Ok((config, reservation)),
    }
}

/// Linux lets a listener share a port with a socket that is merely bound, and gives that port to
/// nobody who asks for a free one. So it stays ours even while the server is down.
fn reserve_port() -> io::Result<(u16, Option<Socket>)> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
    let port = socket.local_addr()?.as_socket().expect("it is a TCP socket").port();
    Ok((port, cfg!(target_os = "linux").then_some(socket)))
}

pub fn url(config: &Config) -> String {
    let host = config.bind.first().map(|address| match address.host.as_str() {
        "*" | "0.0.0.0" => "127.0.0.1".into(),
        "::*" | "::" => "[::1]".into(),
        host if host.contains(':') => format!("[{host}]"),
        host => host.to_owned(),
    });
    match (host, config.port, config.tls_port) {
        (Some(host), port @ 1.., _) => format!("redis://{host}:{port}"),
        (Some(host), _, port @ 1..) => format!("rediss://{host}:{port}"),
        _ => format!("unix://{}", config.dir.join(config.unixsocket.clone().unwrap_or_default()).display()),
    }
}
