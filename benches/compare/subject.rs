//! A server under measurement.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use crate::Result;
use crate::commands::Stock;
use crate::host::Host;
use crate::support::{Client, Program, Reply, Server, encode};
use crate::workload::{Dataset, Setup, Transport};

const SOCKET: &str = "compare.sock";
const TLS_SETTINGS: &[&str] = &[
    "--tls-auth-clients",
    "no",
    "--tls-cert-file",
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls/first.crt"),
    "--tls-key-file",
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls/first.key"),
];
/// Small enough that the connection's buffers do not show in the server's memory.
const BATCH_BYTES: usize = 64 << 10;

pub struct Subject {
    pub setup: Setup,
    pub client: Client,
    /// From before the process existed until its first `PONG`.
    pub start_time: Duration,
    /// What it is known to hold, for timing single commands.
    pub stock: Option<Stock>,
    pub program: Program,
    server: Server,
    /// Declared after the server, so that it outlasts it.
    files: TempDir,
    unloaded: Option<&'static Dataset>,
}

impl Subject {
    pub fn start(host: &Host, program: &Program, setup: Setup) -> Result<Self> {
        let files = tempfile::tempdir()?;
        let (server, client, start_time) = Self::launch(host, program, setup, &files)?;
        Ok(Self {
            setup,
            client,
            start_time,
            stock: None,
            program: program.clone(),
            server,
            files,
            unloaded: setup.dataset,
        })
    }

    /// An empty server of the same kind, on the clients' core.
    pub fn twin(&self, host: &Host) -> Result<Self> {
        Self::start(&host.with_shared_core(), &self.program, Setup { dataset: None, ..self.setup })
    }

    /// Stops the server, and returns how long another takes to load its files and answer.
    pub fn restart(&mut self, host: &Host) -> Result<Duration> {
        let keys = self.client.call(&["DBSIZE"]);
        self.stop_server()?;
        (self.server, self.client, self.start_time) =
            Self::launch(host, &self.program, self.setup, &self.files)?;
        if self.client.call(&["DBSIZE"]) == keys {
            Ok(self.start_time)
        } else {
            Err("the restart lost keys".into())
        }
    }

    pub fn connect(&self) -> Client {
        self.server.connect()
    }

    fn launch(
        host: &Host,
        program: &Program,
        setup: Setup,
        files: &TempDir,
    ) -> Result<(Server, Client, Duration)> {
        let mut arguments = setup.settings.to_vec();
        arguments.extend(match setup.transport {
            Transport::Tcp | Transport::Tls => ["--dir", files.path().to_str().ok_or("a path is not UTF-8")?],
            Transport::Unix => ["--unixsocket", SOCKET],
        });
        let tls_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port().to_string();
        if setup.transport == Transport::Tls {
            arguments.extend(["--tls-port", &tls_port].iter().chain(TLS_SETTINGS));
        }
        host.on_server_core(|| {
            let started = Instant::now();
            let server = Server::start(program, &arguments);
            let mut client = match setup.transport {
                Transport::Tcp | Transport::Tls => server.connect(),
                Transport::Unix => Client::unix(&server.directory().join(SOCKET))?,
            };
            assert_eq!(client.call(&["PING"]), "+PONG\r\n");
            Ok((server, client, started.elapsed()))
        })?
    }

    pub fn pid(&self) -> Pid {
        self.server.pid()
    }

    /// The options that point redis-benchmark at this server.
    pub fn address_options(&mut self) -> Vec<OsString> {
        let address = self.server.address();
        match self.setup.transport {
            Transport::Tcp => {
                ["-h", &address.ip().to_string(), "-p", &address.port().to_string()].map(Into::into).into()
            }
            Transport::Tls => {
                let port = self.client.call(&["CONFIG", "GET", "tls-port"]).items()[1].text();
                ["--tls", "--insecure", "-h", &address.ip().to_string(), "-p", &port].map(Into::into).into()
            }
            Transport::Unix => vec!["-s".into(), self.server.directory().join(SOCKET).into()],
        }
    }

    pub fn has_command(&mut self, command: &str) -> bool {
        let name = command.split(' ').next().unwrap_or_default();
        self.client.call(&["COMMAND", "INFO", name]).items().iter().any(|info| !info.is_null())
    }

    pub fn load_dataset(&mut self) -> Result<()> {
        self.unloaded.take().map_or(Ok(()), |Dataset(count, writer)| self.load(0..*count, writer))
    }

    /// Sends the command for each number in `range`, pipelined.
    pub fn load(&mut self, mut range: Range<usize>, writer: impl Fn(usize) -> String) -> Result<()> {
        while !range.is_empty() {
            let (mut batch, mut count) = (Vec::new(), 0);
            while batch.len() < BATCH_BYTES
                && let Some(n) = range.next()
            {
                batch.extend(encode(&writer(n).split_whitespace().collect::<Vec<_>>()));
                count += 1;
            }
            self.client.send_raw(&batch)?;
            (0..count).try_for_each(|_| self.read_reply().map(drop))?;
        }
        Ok(())
    }

    /// Sends encoded requests, pipelined.
    pub fn exchange(&mut self, requests: &[Vec<u8>]) -> Result<Vec<Reply>> {
        self.client.send_raw(&requests.concat())?;
        requests.iter().map(|_| self.read_reply()).collect()
    }

    /// An error reply is a failure.
    pub fn read_reply(&mut self) -> Result<Reply> {
        let reply = self.client.read()?;
        if reply.is_error() { Err(format!("a request got {}", reply.text()).into()) } else { Ok(reply) }
    }

    pub fn counter(&mut self, field: &str) -> Result<u64> {
        Ok(self.client.info(field).ok_or_else(|| format!("INFO has no {field}"))?.parse()?)
    }

    pub fn stop(mut self) -> Result<()> {
        self.stop_server()
    }

    fn stop_server(&mut self) -> Result<()> {
        self.server.signal(Signal::TERM);
        match self.server.wait() {
            status if status.success() => Ok(()),
            status => Err(format!("the server ended with {status}").into()),
        }
    }
}
