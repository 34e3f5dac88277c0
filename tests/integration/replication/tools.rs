//! Redis's own tools against Kermes: Sentinel, and `redis-cli`.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Node, eventually};
use crate::support::{Client, Program, Reply, encode};

pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

/// A process that keeps its port and its configuration file from one start to the next.
struct Daemon {
    command: Command,
    child: Child,
    port: u16,
    file: PathBuf,
}

impl Daemon {
    fn start(program: &Program, directory: &TempDir, settings: &str, flags: &[&str]) -> Self {
        let port = free_port();
        let file = directory.path().join(format!("{port}.conf"));
        fs::write(&file, format!("bind 127.0.0.1\nport {port}\n{settings}\n")).unwrap();
        let mut command = Command::new(&program.0);
        command.arg(&file).args(flags).current_dir(directory).stdout(Stdio::null());
        let daemon = Self { child: command.spawn().unwrap(), command, port, file };
        eventually("it answers", || ask(port, "PING").is_some());
        daemon
    }

    fn kill(&mut self) {
        // These fail only if the process has already gone.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

/// `None` unless there is a reply that is no error.
fn ask(port: u16, line: &str) -> Option<Reply> {
    let mut client = Client::tcp((Ipv4Addr::LOCALHOST, port).into()).ok()?;
    client.send_raw(&encode(&line.split(' ').collect::<Vec<_>>())).ok()?;
    client.read().ok().filter(|reply| !reply.is_error())
}

/// Does as a Sentinel-aware client does: asks where the primary is, makes sure, and writes there.
fn increment(sentinel: &Daemon) -> Option<(u16, i64)> {
    let port = ask(sentinel.port, "SENTINEL GET-MASTER-ADDR-BY-NAME main")?.items()[1].text().parse().ok()?;
    ask(port, "ROLE").filter(|role| role.items()[0].text() == "master")?;
    Some((port, ask(port, "INCR n")?.integer()))
}

#[test]
#[ignore = "needs REDIS_SERVER"]
fn sentinels_promote_a_replica_and_bring_the_old_primary_back() {
    let directory = tempfile::tempdir().unwrap();
    let kermes = |role: &str| {
        Daemon::start(
            &Program::kermes(),
            &directory,
            &format!("save \"\"\nrepl-diskless-sync-delay 0\n{role}"),
            &[],
        )
    };
    let mut primary = kermes("");
    let replicas = [(); 2].map(|()| kermes(&format!("replicaof 127.0.0.1 {}", primary.port)));
    let holds =
        |daemon: &Daemon, value: &str| ask(daemon.port, "GET n").is_some_and(|reply| reply.text() == value);
    ask(primary.port, "SET n 1");
    eventually("both replicas are up", || replicas.iter().all(|replica| holds(replica, "1")));

    let watching = format!(
        "sentinel monitor main 127.0.0.1 {} 2\nsentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 2000",
        primary.port
    );
    let sentinels =
        [(); 3].map(|()| Daemon::start(&Program::redis(), &directory, &watching, &["--sentinel"]));
    for sentinel in &sentinels {
        // Only their pace is changed, which is otherwise tens of seconds.
        ask(sentinel.port, "SENTINEL DEBUG info-period 200 publish-period 200 ask-period 200").unwrap();
    }
    let knows_all = |sentinel: &Daemon| {
        ask(sentinel.port, "INFO sentinel").unwrap().text().contains("slaves=2,sentinels=3")
    };
    eventually("the sentinels know each other", || sentinels.iter().all(knows_all));
    assert_eq!(increment(&sentinels[0]), Some((primary.port, 2)));
    eventually("both replicas have the write", || replicas.iter().all(|replica| holds(replica, "2")));

    primary.kill();
    let mut written = None;
    eventually("the client carries on", || {
        written = increment(&sentinels[0]);
        written.is_some()
    });
    let (successor, count) = written.unwrap();
    assert_eq!(count, 3);

    primary.child = primary.command.spawn().unwrap();
    for daemon in replicas.iter().chain([&primary]) {
        eventually("all have the write", || holds(daemon, "3"));
        let file = fs::read_to_string(&daemon.file).unwrap();
        assert_eq!(
            file.contains(&format!("replicaof 127.0.0.1 {successor}")),
            daemon.port != successor,
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs REDIS_SERVER, with redis-cli beside it"]
fn redis_cli_fetches_a_snapshot_or_only_the_functions() {
    let mut source = Node::kermes("");
    source.say("DEBUG POPULATE 1000");
    source.client.call(&[
        "FUNCTION",
        "LOAD",
        "#!lua name=l\nredis.register_function('f', function() return 7 end)",
    ]);
    let _replica = source.replica("");
    for (option, keys) in [("--rdb", 1000), ("--functions-rdb", 0)] {
        let mut copy = Node::kermes("");
        let mut fetch = Command::new(Program::redis().0.with_file_name("redis-cli"));
        let output = fetch
            .args(["-p", &source.port(), option])
            .arg(copy.files.path().join("dump.rdb"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(copy.say("DEBUG RELOAD NOSAVE"), "+OK\r\n");
        assert_eq!([copy.say("DBSIZE").integer(), copy.say("FCALL f 0").integer()], [keys, 7]);

        copy.kill();
        copy.restart(Some(&source));
        copy.assert_copy_of(&mut source);
    }
}
