//! What service managers and the launchers of test suites ask of the binary.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::support::{Client, Program, Server};

/// Runs the server through a link named `redis-server`, and waits for that process to end.
fn launch(directory: &Path, arguments: &[&str]) -> Output {
    let link = directory.join("redis-server");
    if !link.exists() {
        std::os::unix::fs::symlink(Program::kermes().0, &link).unwrap();
    }
    Command::new(link).args(arguments).current_dir(directory).output().unwrap()
}

fn wait_until_gone(file: &Path) {
    let started = Instant::now();
    while file.exists() {
        assert!(started.elapsed() < Duration::from_secs(30), "{} stays", file.display());
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Kills a daemon that a failing test would leave behind.
struct Daemon(Pid);

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            _ = kill_process(self.0, Signal::KILL);
        }
    }
}

#[test]
fn a_daemon_listens_when_its_parent_returns_and_reopens_its_dump() {
    let directory = tempfile::tempdir().unwrap();
    let (directory, pid_file) = (directory.path(), directory.path().join("r.pid"));
    let settings =
        "daemonize yes\npidfile r.pid\nport 0\nunixsocket r.sock\nlogfile r.log\nslave-read-only yes";
    fs::write(directory.join("r.conf"), settings).unwrap();
    for round in 1..=2 {
        let output = launch(directory, &["r.conf", "--save 900 1"]);
        assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
        let pid = fs::read_to_string(&pid_file).unwrap().trim().parse().unwrap();
        let daemon = Daemon(Pid::from_raw(pid).unwrap());
        assert_eq!(rustix::process::getsid(Some(daemon.0)), Ok(daemon.0));
        kill_process(daemon.0, Signal::HUP).unwrap();
        let mut client = Client::unix(&directory.join("r.sock")).unwrap();
        client.wait_for_info("loading", "0");
        assert_eq!(client.call(&["INCR", "runs"]).integer(), round);
        client.send_raw(b"SHUTDOWN SAVE NOW FORCE\r\n").unwrap();
        wait_until_gone(&pid_file);
    }
    assert!(
        fs::read_to_string(directory.join("r.log")).unwrap().contains("Ready to accept connections unix")
    );
}

#[test]
fn a_daemon_that_cannot_listen_fails_its_parent() {
    let (directory, socket) = (tempfile::tempdir().unwrap(), "s".repeat(120));
    let arguments = ["--daemonize", "yes", "--pidfile", "r.pid", "--port", "0", "--unixsocket", &socket];
    let output = launch(directory.path(), &arguments);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("too long for a Unix socket"), "{output:?}");
}

#[test]
fn launchers_find_the_words_that_they_look_for() {
    let (directory, server) = (tempfile::tempdir().unwrap(), Server::start(&Program::kermes(), &[]));
    assert!(launch(directory.path(), &["--version"]).stdout.starts_with(b"Redis server v=8.8.0 "));
    let port = server.address().port().to_string();
    let output = launch(directory.path(), &["--bind", "127.0.0.1", "--port", &port]);
    assert!(String::from_utf8_lossy(&output.stdout).contains("Address already in use"), "{output:?}");
}

#[test]
fn systemd_is_told_each_stage() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    // A supervised server stays in the foreground.
    let arguments = ["--supervised", "auto", "--daemonize", "yes", "--pidfile", "r.pid"];
    let environment = [("NOTIFY_SOCKET", path.to_str().unwrap())];
    let server = Server::try_start_with(&Program::kermes(), &arguments, &environment).unwrap();
    assert_eq!(server.connect().info("process_supervised").unwrap(), "systemd");
    server.signal(Signal::TERM);
    for expected in
        ["STATUS=Loading the data\n", "STATUS=Ready to accept connections\nREADY=1\n", "STOPPING=1\n"]
    {
        let mut message = [0; 100];
        let len = systemd.recv(&mut message).unwrap();
        assert_eq!(String::from_utf8_lossy(&message[..len]), expected);
    }
}

#[test]
fn upstart_sees_the_server_stop_once_it_is_ready() {
    let (arguments, environment) = (["--supervised", "upstart"], [("UPSTART_JOB", "kermes")]);
    let server = Server::try_start_with(&Program::kermes(), &arguments, &environment).unwrap();
    assert!(waitpid(Some(server.pid()), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
    server.signal(Signal::CONT);
    assert_eq!(server.connect().info("process_supervised").unwrap(), "upstart");
}

#[test]
#[cfg(target_os = "linux")]
fn the_title_follows_its_template() {
    let title = |server: &Server| {
        let title = fs::read_to_string(format!("/proc/{}/cmdline", server.pid().as_raw_pid())).unwrap();
        title.trim_end_matches('\0').to_owned()
    };
    let server = Server::start(&Program::kermes(), &[]);
    assert_eq!(title(&server), format!("{} {}", Program::kermes().0.display(), server.address()));
    // This one is longer than the arguments were.
    let long = "x".repeat(300);
    server.connect().call(&["CONFIG", "SET", "proc-title-template", &format!("{{{{{long} {{config-file}}")]);
    assert_eq!(title(&server), format!("{{{long} -"));
    assert!(title(&Server::start(&Program::kermes(), &["--set-proc-title", "no"])).contains("\0--port\0"));
}

#[test]
fn a_signal_saves_as_its_setting_says() {
    for (signal, saves) in [(Signal::INT, true), (Signal::TERM, false)] {
        let arguments =
            ["--shutdown-on-sigint", "save", "--shutdown-on-sigterm", "nosave", "--save", "900 1"];
        let mut server = Server::start(&Program::kermes(), &arguments);
        server.signal(signal);
        assert!(server.wait().success());
        assert_eq!(server.directory().join("dump.rdb").exists(), saves);
    }
}

#[test]
fn a_second_interrupt_gives_up_the_save_that_a_script_holds_back() {
    let mut server = Server::start(&Program::kermes(), &["--save", "900 1", "--busy-reply-threshold", "1"]);
    server.connect().send_raw(b"EVAL 'while true do end' 0\r\n").unwrap();
    for line in ["Slow script", "Received SIGINT"] {
        assert!(server.wait_for_log(line));
        server.signal(Signal::INT);
    }
    assert!(server.wait().success() && !server.directory().join("dump.rdb").exists());
}

#[test]
fn the_end_of_standard_input_can_stop_the_server() {
    let directory = tempfile::tempdir().unwrap();
    let output = Command::new(Program::kermes().0)
        .args(["--port", "0", "--unixsocket", "r.sock", "--shutdown-on-stdin-close", "yes"])
        .current_dir(&directory)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success() && !directory.path().join("r.sock").exists(), "{output:?}");
}
