use std::io::{self, BufRead, BufReader, PipeReader};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Client, Program};

const PATIENCE: Duration = Duration::from_secs(30);
const PORT_ATTEMPTS: usize = 10;

/// A server process on a free loopback port, in a temporary directory. Dropping it kills it.
pub struct Server {
    child: Child,
    port: u16,
    directory: TempDir,
    log: String,
    log_lines: Receiver<String>,
}

impl Server {
    /// Starts a server with `arguments`, of which the first may name a configuration file,
    /// and returns once it accepts connections.
    pub fn start(program: &Program, arguments: &[&str]) -> Self {
        Self::try_start(program, arguments)
            .unwrap_or_else(|(status, log)| panic!("{} ended with {status}:\n{log}", program.0.display()))
    }

    /// Like `start`, but a server that refuses to start gives its exit status and its log.
    pub fn try_start(program: &Program, arguments: &[&str]) -> Result<Self, (ExitStatus, String)> {
        Self::try_start_with(program, arguments, &[])
    }

    pub fn try_start_with(
        program: &Program,
        arguments: &[&str],
        environment: &[(&str, &str)],
    ) -> Result<Self, (ExitStatus, String)> {
        let mut attempts_left = PORT_ATTEMPTS;
        loop {
            let mut server =
                Self::spawn(program, arguments, environment).expect("the server's process starts");
            // The log is the signal: a successful connection might be to whoever took the port first.
            if server.wait_for_log("Ready to accept connections") {
                return Ok(server);
            }
            let status = server.wait();
            attempts_left -= 1;
            if attempts_left == 0 || !server.log.contains("Address already in use") {
                return Err((status, server.log.clone()));
            }
        }
    }

    fn spawn(program: &Program, arguments: &[&str], environment: &[(&str, &str)]) -> io::Result<Self> {
        let directory = tempfile::tempdir()?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let names_a_file = arguments.first().is_some_and(|first| !first.starts_with("--"));
        let (file, flags) = arguments.split_at(usize::from(names_a_file));
        let (reader, writer) = io::pipe()?;
        let child = Command::new(&program.0)
            .args(file)
            .args(["--port", &port.to_string(), "--bind", "127.0.0.1", "--save", ""])
            .args(flags)
            .current_dir(&directory)
            // Redis's SORT follows the locale.
            .env("LC_ALL", "C")
            .envs(environment.iter().copied())
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        Ok(Self { child, port, directory, log: String::new(), log_lines: lines_of(reader) })
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// The working directory, which relative paths in the arguments start from.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn connect(&self) -> Client {
        Client::tcp(self.address()).expect("the server accepts a connection")
    }

    /// What the server has printed so far, on either stream.
    pub fn log(&mut self) -> &str {
        self.log.extend(self.log_lines.try_iter());
        &self.log
    }

    /// Waits until the log holds `text`. False if the server ends without printing it.
    pub fn wait_for_log(&mut self, text: &str) -> bool {
        while !self.log.contains(text) {
            if !self.read_log_line() {
                return false;
            }
        }
        true
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).expect("the server's process exists");
    }

    /// Waits for the server to end, after which its log is complete.
    pub fn wait(&mut self) -> ExitStatus {
        let deadline = Instant::now() + PATIENCE;
        while self.read_log_line() {
            assert!(Instant::now() < deadline, "the server keeps running");
        }
        self.child.wait().expect("the server's process exists")
    }

    fn read_log_line(&mut self) -> bool {
        match self.log_lines.recv_timeout(PATIENCE) {
            Ok(line) => self.log.push_str(&line),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => panic!("the server neither printed a line nor ended"),
        }
        true
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if the process has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}

/// Drains the pipe on a thread, so that a talkative server never blocks on it.
fn lines_of(pipe: PipeReader) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = BufReader::new(pipe).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(format!("{}\n", String::from_utf8_lossy(&line))))
    });
    receiver
}
