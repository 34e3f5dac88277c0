//! Passwords and users: what no transcript can show, because it takes files, or differs from Redis.

use std::fs;

use kermes::engine::command::usage::{self, Argument, Kind};
use kermes::engine::command::{Flag, Listed, Set};

use crate::support::{Client, Program, Reply, Server, encode};

/// Each with whether it is a key.
type Words = Vec<(String, bool)>;

fn say(client: &mut Client, line: &str) -> Reply {
    client.call(&line.split(' ').collect::<Vec<_>>())
}

/// Every way to spell `arguments` that takes at most one of its options.
fn spellings(arguments: &[Argument]) -> Vec<Words> {
    let spell = |argument: &Argument| {
        let value = |text: &str| vec![vec![(text.to_owned(), argument.kind == Kind::Key)]];
        let ways = match argument.kind {
            Kind::OneOf => argument.children.chunks(1).flat_map(spellings).collect(),
            Kind::Block => spellings(&argument.children),
            Kind::PureToken => vec![Vec::new()],
            Kind::Key => value("mine"),
            _ => value("1"),
        };
        let token = Vec::from_iter(argument.token.map(|token| (token.to_owned(), false)));
        Vec::from_iter(ways.into_iter().map(|way| [token.clone(), way].concat()))
    };
    let usual =
        Vec::from_iter(arguments.iter().map(|it| if it.optional { Vec::new() } else { spell(it).remove(0) }));
    let mut all = vec![usual.concat()];
    for (index, argument) in arguments.iter().enumerate() {
        all.extend(
            spell(argument)
                .into_iter()
                .map(|way| [usual[..index].concat(), way, usual[index + 1..].concat()].concat()),
        );
    }
    all
}

/// The requests of each command, by its usage.
fn requests() -> Vec<(Set<Flag>, Words)> {
    let table = kermes::commands::table();
    let runnable = table.all().iter().filter(|it| it.command.handler.is_some());
    let spell = |listed: &Listed<_>| {
        let name = Vec::from_iter(listed.full_name.split('|').map(|word| (word.to_owned(), false)));
        let complete = |arguments| {
            let mut request = [name.clone(), arguments].concat();
            request
                .resize(request.len().max(listed.command.arity.unsigned_abs() as usize), ("1".into(), false));
            (listed.flags, request)
        };
        Vec::from_iter(spellings(&usage::parse(listed.command.usage)).into_iter().map(complete))
    };
    runnable.flat_map(spell).collect()
}

#[test]
fn no_command_gets_past_the_password() {
    let server = Server::start(&Program::kermes(), &["--requirepass", "secret"]);
    let mut open = Vec::new();
    for (flags, request) in requests() {
        let words = Vec::from_iter(request.into_iter().map(|(word, _)| word));
        if flags.contains(Flag::NoAuth) {
            open.push(words[0].clone());
        } else {
            let reply = server.connect().call(&words).text();
            assert!(
                reply.contains("NOAUTH") || words.len() > 10 && reply.contains("unauthenticated"),
                "{words:?}: {reply}"
            );
        }
    }
    open.dedup();
    assert_eq!(open, ["hello", "auth", "reset", "quit"]);
}

#[test]
fn no_command_gets_past_a_key_rule() {
    let server =
        Server::start(&Program::kermes(), &["--user", "default", "on", "nopass", "+@all", "~mine", "&*"]);
    let (mut client, mut tried) = (server.connect(), 0);
    for (flags, request) in requests() {
        for forbidden in (0..request.len()).filter(|&index| request[index].1) {
            let mut words = Vec::from_iter(request.iter().map(|(word, _)| word.as_str()));
            words[forbidden] = "theirs";
            // Its keys are in one place or in the other.
            if words[0] == "migrate" && words.contains(&"KEYS") {
                if forbidden == 3 {
                    continue;
                }
                words[3] = "";
            }
            assert_eq!(client.call(&words), "-NOPERM No permissions to access a key\r\n", "{words:?}");
            if !flags.contains(Flag::NoScript) {
                let reply =
                    client.call(&[&["EVAL", "return redis.pcall(unpack(ARGV))", "0"], &words[..]].concat());
                assert_eq!(
                    reply, "-ERR ACL failure in script: No permissions to access a key\r\n",
                    "{words:?}"
                );
            }
            tried += 1;
        }
    }
    assert!(tried > 1000, "only {tried} requests");
}

#[test]
fn a_stranger_can_make_the_server_hold_little() {
    for threads in ["1", "3"] {
        let server = Server::start(&Program::kermes(), &["--requirepass", "secret", "--io-threads", threads]);
        let (mut admin, mut dawdler, mut deaf) = (server.connect(), server.connect(), server.connect());
        let value = "x".repeat(1 << 20);
        admin.send_raw(&[encode(&["AUTH", "secret"]), encode(&["SET", "key", &value])].concat()).unwrap();
        assert!(admin.read().unwrap() == "+OK\r\n" && admin.read().unwrap() == "+OK\r\n");

        dawdler.send_raw(b"PING\r\n*2\r\n$4\r\nAUTH\r\n$9000\r\nstart").unwrap();
        assert!(dawdler.read().unwrap().is_error());
        let list = say(&mut admin, "CLIENT LIST ID 2").text();
        let held: usize =
            list.split(' ').find_map(|field| field.strip_prefix("tot-mem=")).unwrap().parse().unwrap();
        assert!(held < 1024, "{list}");
        dawdler.send_raw(&[&[b'x'; 8995][..], b"\r\n", &[b'x'; 20_000]].concat()).unwrap();
        assert!(dawdler.read().unwrap().text().starts_with("WRONGPASS"));
        assert_eq!(dawdler.read().unwrap(), "-ERR Protocol error: unauthenticated bulk length\r\n");

        assert!((0..1_000_000).any(|_| deaf.send_raw(&b"PING\r\n".repeat(100)).is_err()));
        assert_eq!(admin.info("client_output_buffer_limit_disconnections").unwrap(), "1");
    }
}

#[test]
fn an_acl_file_is_read_as_people_save_it_and_written_back() {
    let files = tempfile::tempdir().unwrap();
    let path = files.path().join("users.acl");
    let text =
        "\u{feff}# Staff\r\n\r\nUSER\tann  ON >hunter2 ~it's* +@READ (+set\t%W~\"x)\r\nuser bob %R~* %W~*";
    fs::write(&path, text).unwrap();
    let arguments = ["--aclfile", path.to_str().unwrap(), "--requirepass", "secret"];
    let mut server = Server::start(&Program::kermes(), &arguments);
    let mut client = server.connect();
    // The file does not name the default user, so `requirepass` stands.
    assert!(say(&mut client, "PING").is_error());
    say(&mut client, "AUTH secret");
    let users = say(&mut client, "ACL LIST");
    assert!(
        users.items()[0]
            .text()
            .ends_with(" ~it's* resetchannels -@all +@read (%W~\"x resetchannels -@all +set)")
    );
    assert_eq!(say(&mut server.connect(), "AUTH ann hunter2"), "+OK\r\n");

    let faults = [
        ("user ann on hunter2", "line 2: word 4: Syntax error"),
        ("user ann <hunter2", "line 2: word 3: The password you are trying"),
        ("user ann (+get >hunter2)", "line 2: word 3: Syntax error"),
        ("user ann +nosuch", "line 2: '+nosuch': Unknown command"),
        (">hunter2", "line 2: it should start with user"),
        ("user\u{a0}ann", "line 2: it should start with user keyword followed by the username; its first"),
        ("user new", "line 2: Duplicate user 'new'"),
        ("user", "line 2: a user needs a name"),
    ];
    for (line, expected) in faults {
        fs::write(&path, format!("user new on\n{line}\n")).unwrap();
        let (_, log) = Server::try_start(&Program::kermes(), &arguments).err().unwrap();
        for message in [say(&mut client, "ACL LOAD").text(), log] {
            assert!(
                message.contains(&format!("users.acl, {expected}")) && !message.contains("hunter2"),
                "{message}"
            );
        }
        assert_eq!(say(&mut client, "ACL LIST"), users);
    }
    assert_eq!(say(&mut client, "ACL SAVE"), "+OK\r\n");
    assert_eq!(say(&mut client, "ACL LOAD"), "+OK\r\n");
    assert_eq!(say(&mut client, "ACL LIST"), users);
    assert!(!fs::read_to_string(&path).unwrap().contains("hunter2") && !server.log().contains("hunter2"));
}

#[test]
fn a_user_that_no_file_could_hold_is_refused() {
    let server = Server::start(&Program::kermes(), &[]);
    for request in [["", "on"], ["ann", "+select|0\nuser"], ["ann", "(~a) +get)"], ["ann", "(~a\x0bb)"]] {
        assert!(
            server.connect().call(&[&["ACL", "SETUSER"], &request[..]].concat()).is_error(),
            "{request:?}"
        );
    }
}

#[test]
fn users_survive_a_rewrite_even_from_an_included_file() {
    let files = tempfile::tempdir().unwrap();
    let [main, included] = ["main.conf", "users.conf"].map(|name| files.path().join(name));
    fs::write(&included, "user ann on >one +get\n").unwrap();
    fs::write(&main, format!("include {}\n", included.display())).unwrap();
    let start = || Server::start(&Program::kermes(), &[main.to_str().unwrap()]);
    let server = start();
    let mut client = server.connect();
    say(&mut client, "ACL SETUSER ann >two ~\"quoted' (+set ~a)");
    assert_eq!(say(&mut client, "CONFIG REWRITE"), "+OK\r\n");
    assert!(!fs::read_to_string(&main).unwrap().contains("user default"));
    assert_eq!(say(&mut start().connect(), "ACL LIST"), say(&mut client, "ACL LIST"));
    say(&mut client, "ACL DELUSER ann");
    assert!(
        say(&mut client, "CONFIG REWRITE").text().contains("users.conf, line 1: this user has been deleted")
    );
}

#[test]
fn exec_checks_keys_again() {
    let server = Server::start(&Program::kermes(), &[]);
    let mut client = server.connect();
    say(&mut client, "MULTI");
    say(&mut client, "SET key value");
    say(&mut server.connect(), "ACL SETUSER default resetkeys");
    assert!(
        say(&mut client, "EXEC").items()[0].text().ends_with("no permission to touch the specified keys")
    );
}

#[test]
fn broadcasts_name_only_keys_that_the_user_may_read() {
    let server = Server::start(&Program::kermes(), &["--user", "ann", "on", "nopass", "+@all", "~mine"]);
    let mut listener = server.connect();
    say(&mut listener, "HELLO 3 AUTH ann any");
    say(&mut listener, "CLIENT TRACKING on BCAST");
    say(&mut server.connect(), "MSET mine 1 theirs 2");
    assert_eq!(listener.read().unwrap(), ">2\r\n$10\r\ninvalidate\r\n*1\r\n$4\r\nmine\r\n");
}

#[test]
fn a_mistyped_request_does_not_put_its_password_in_the_slow_log() {
    let server = Server::start(&Program::kermes(), &["--slowlog-log-slower-than", "0"]);
    let mut client = server.connect();
    let requests = [
        "CONFIG SET requirepas hunter2",
        "CONFIG SET maxclients requirepass hunter2",
        "HELLO AUTH ann hunter2",
        "HELLO 3 AUTH hunter2",
        "MIGRATE 127.0.0.1 0 k 0 AUTH hunter2",
        "MIGRATE 127.0.0.1 0 k 0 1 NOSUCH AUTH2 ann hunter2",
        "ACL DRYRUN nobody AUTH hunter2",
    ];
    requests.iter().for_each(|request| assert!(say(&mut client, request).is_error()));
    let log = say(&mut client, "SLOWLOG GET -1");
    assert!(
        log.items().len() == requests.len() && !String::from_utf8_lossy(&log.raw).contains("hunter2"),
        "{log:?}"
    );
}
