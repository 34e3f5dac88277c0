//! Data of every type and encoding goes to real peers and comes back from them.

use std::path::Path;
use std::time::Duration;
use std::{env, fs, thread};

use tempfile::TempDir;

use super::check::Check;
use super::contents::{DATABASES, sorted};
use super::generator::{self, Command, Step, words};
use super::session::Session;
use super::{inspection, lasting, number};
use crate::quoting;
use crate::support::{Client, Program, Reply};

/// An array that is longer may have a digest of Kermes's own, and takes Redis too long.
const DIGESTED_ARRAY_LEN_MAX: u64 = 20_000;

fn episodes(per_family: usize) -> impl Iterator<Item = Vec<Step>> {
    let seed = number("DIFFERENTIAL_SEED").unwrap_or(0);
    generator::families()
        .into_iter()
        .flat_map(move |family| generator::episodes(&family, seed).take(per_family))
}

fn play(session: &mut Session, episode: &[Step]) {
    session.reset();
    go_on(session, episode);
}

fn go_on(session: &mut Session, steps: &[Step]) {
    session.run(&steps.iter().flat_map(|step| &step.commands).collect::<Vec<_>>()).unwrap();
    session.client().call(&["HELLO", "2"]);
}

/// Compares the contents and the digests. Encodings are equal only if both have loaded the same bytes.
#[track_caller]
fn assert_alike(original: &mut Client, copy: &mut Client, encodings: Encodings) {
    let mut has_equal_digests = true;
    for query in inspection(|command| original.call(command)) {
        let replies = [original.call(&query), copy.call(&query)];
        has_equal_digests &= match &*query[0] {
            b"ARINFO" => replies[0].items()[3].text().parse::<u64>().unwrap() <= DIGESTED_ARRAY_LEN_MAX,
            b"ZRANGE" => replies[0] == replies[1],
            _ => true,
        };
        let observe = |reply| match encodings {
            Encodings::Equal => Some(sorted(&query, reply)),
            Encodings::Free => lasting(&query, reply),
        };
        if let [Some(expected), Some(actual)] = replies.map(observe) {
            let agrees = Check::of(&query).agrees(&expected, &actual);
            assert!(agrees, "{}\n{expected}\nbecomes\n{actual}", quoting::join(&query));
        }
    }
    if has_equal_digests {
        assert_eq!(digest(original), digest(copy));
    }
}

#[derive(Clone, Copy)]
enum Encodings {
    Equal,
    Free,
}

fn digest(client: &mut Client) -> String {
    let reply = client.call(&["DEBUG", "DIGEST"]);
    assert!(!reply.is_error(), "{reply}");
    reply.text()
}

/// Commands that rebuild all that a server holds from its payloads.
fn dump_all(client: &mut Client) -> Vec<Command> {
    let mut commands = vec![words(&[b"FLUSHALL"])];
    for database in DATABASES {
        commands.push(words(&[b"SELECT", database.as_bytes()]));
        client.call(&["SELECT", database]);
        for key in client.call(&["KEYS", "*"]).items().iter().map(Reply::bytes) {
            let deadline = client.call(&[b"PEXPIRETIME", key]).integer().max(0).to_string();
            let payload = client.call(&[b"DUMP", key]);
            commands.push(words(&[b"RESTORE", key, deadline.as_bytes(), payload.bytes(), b"ABSTTL"]));
        }
    }
    commands
}

fn restore_all(client: &mut Client, commands: &[Command]) {
    for command in commands {
        assert_eq!(client.call(command).text(), "OK", "{}", quoting::join(command));
    }
}

#[test]
#[ignore = "needs REDIS_SERVER"]
fn payloads_go_to_redis_and_come_from_it() {
    let [mut kermes, mut redis] = [Program::kermes(), Program::redis()].map(Session::start);
    assert_eq!(redis.client().call(&["CONFIG", "SET", "sanitize-dump-payload", "yes"]).text(), "OK");
    for episode in episodes(40) {
        play(&mut kermes, &episode);
        play(&mut redis, &episode);
        let (kermes, redis) = (kermes.client(), redis.client());
        let (ours, theirs) = (dump_all(kermes), dump_all(redis));
        restore_all(redis, &ours);
        assert_alike(kermes, redis, Encodings::Free);

        restore_all(redis, &theirs);
        restore_all(kermes, &theirs);
        assert_alike(redis, kermes, Encodings::Equal);
    }
}

/// A server that has loaded a copy of some files.
struct Loaded {
    session: Session,
    directory: TempDir,
}

impl Loaded {
    fn start(program: Program, files: &Path, arguments: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        copy_files(files, directory.path());
        let place = ["--dir", directory.path().to_str().unwrap(), "--sanitize-dump-payload", "yes"];
        Self { session: Session::start_with(program, &[&place, arguments].concat()), directory }
    }

    fn client(&mut self) -> &mut Client {
        self.session.client()
    }
}

fn copy_files(from: &Path, to: &Path) {
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copy = to.join(file.file_name());
        if file.path().is_dir() {
            fs::create_dir(&copy).unwrap();
            copy_files(&file.path(), &copy);
        } else {
            fs::write(copy, fs::read(file.path()).unwrap()).unwrap();
        }
    }
}

/// Returns the header of the file.
fn save(session: &mut Session) -> Vec<u8> {
    assert_eq!(session.client().call(&["SAVE"]).text(), "OK");
    fs::read(session.directory().join("dump.rdb")).unwrap()[..9].into()
}

#[test]
#[ignore = "needs REDIS_SERVER"]
fn snapshots_go_to_redis_and_come_from_it() {
    for mut writer in [Program::kermes(), Program::redis()].map(Session::start) {
        for episode in episodes(5) {
            play(&mut writer, &episode);
            save(&mut writer);
            let [mut kermes, mut redis] = [Program::kermes(), Program::redis()]
                .map(|program| Loaded::start(program, writer.directory(), &[]));
            assert_alike(writer.client(), redis.client(), Encodings::Free);
            assert_alike(redis.client(), kermes.client(), Encodings::Equal);
        }
    }
}

#[test]
#[ignore = "needs REDIS_SERVER"]
fn logs_go_to_redis_and_come_from_it() {
    const LOGGING: &[&str] = &["--appendonly", "yes", "--appendfsync", "no"];
    // Redis's log does not always rebuild Redis's data.
    for (program, rebuilds_all) in [(Program::kermes(), true), (Program::redis(), false)] {
        for mut episode in episodes(3) {
            // Settings are not logged, and a HyperLogLog's bytes depend on one.
            episode.retain(|step| step.commands[0][0] != b"CONFIG");
            let (preamble, rest) = episode.split_at(episode.len() / 2);
            let mut writer = Session::start_with(program.clone(), LOGGING);
            play(&mut writer, preamble);
            assert!(!writer.client().call(&["BGREWRITEAOF"]).is_error());
            while writer.client().info("aof_rewrite_in_progress").unwrap() != "0" {
                thread::sleep(Duration::from_millis(5));
            }
            go_on(&mut writer, rest);
            let [mut kermes, mut redis] = [Program::kermes(), Program::redis()]
                .map(|program| Loaded::start(program, writer.directory(), LOGGING));
            assert_eq!(keys(writer.client()), keys(redis.client()));
            assert_alike(redis.client(), kermes.client(), Encodings::Free);
            if rebuilds_all {
                assert_alike(writer.client(), kermes.client(), Encodings::Free);
            }
        }
    }
}

fn keys(client: &mut Client) -> Vec<Command> {
    inspection(|command| client.call(command))
}

#[test]
#[ignore = "needs REDIS_7_SERVER and VALKEY_SERVER"]
fn version_11_loads_in_redis_7_and_in_valkey() {
    let (mut writer, mut files) = (Session::start(Program::kermes()), 0);
    for episode in episodes(5) {
        play(&mut writer, &episode);
        if save(&mut writer) != b"REDIS0011" {
            continue;
        }
        files += 1;
        let expected = digest(Loaded::start(Program::kermes(), writer.directory(), &[]).client());
        for peer in ["REDIS_7_SERVER", "VALKEY_SERVER"] {
            let mut loaded = Loaded::start(Program::named_by(peer), writer.directory(), &[]);
            assert_eq!(digest(loaded.client()), expected, "{peer}");
            assert_eq!(loaded.client().call(&["SAVE"]).text(), "OK");
            let mut returned = Loaded::start(Program::kermes(), loaded.directory.path(), &[]);
            assert_alike(writer.client(), returned.client(), Encodings::Free);
        }
    }
    assert!(files > 30, "only {files} files had version 11");
}

#[test]
#[ignore = "needs VALKEY_SERVER"]
fn the_deadlines_of_fields_come_from_valkey() {
    let mut valkey = Session::start(Program::named_by("VALKEY_SERVER"));
    for (key, len) in [("small", 3), ("large", 1000)] {
        (0..len).for_each(|field| _ = valkey.client().call(&["HSET", key, &field.to_string(), "value"]));
        valkey.client().call(&["HPEXPIREAT", key, "4000000000000", "FIELDS", "2", "0", "2"]);
    }
    assert_eq!(save(&mut valkey), b"VALKEY080");
    let mut kermes = Loaded::start(Program::kermes(), valkey.directory(), &[]);
    let (valkey, kermes) = (valkey.client(), kermes.client());
    for _ in ["from the snapshot", "from payloads"] {
        for query in keys(valkey) {
            let [expected, actual] =
                [&mut *valkey, kermes].map(|client| lasting(&query, client.call(&query)));
            assert!(expected == actual, "{}", quoting::join(&query));
        }
        restore_all(kermes, &dump_all(valkey));
    }
}

#[test]
#[ignore = "needs REDIS_SERVER, and RDB_SAMPLES: a directory of files that Redis loads"]
fn sample_files_load_as_in_redis() {
    let samples = env::var_os("RDB_SAMPLES").expect("set RDB_SAMPLES (see docs/development.md)");
    let names = fs::read_dir(&samples).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".rdb")).collect();
    assert!(!names.is_empty());
    for name in names {
        println!("{name}");
        let [mut kermes, mut redis] = [Program::kermes(), Program::redis()]
            .map(|program| Loaded::start(program, samples.as_ref(), &["--dbfilename", &name]));
        assert_alike(redis.client(), kermes.client(), Encodings::Equal);
    }
}
