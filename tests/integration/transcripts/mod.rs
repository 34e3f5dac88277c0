//! Replays the dialogues in tests/transcripts, and records their replies from a real Redis.

mod format;
mod player;

use std::path::{Path, PathBuf};
use std::{env, fs};

use self::format::Case;
use self::player::{Mode, Outcome};
use crate::support::{Program, Server};

#[test]
fn replay_on_one_thread() {
    play_files(&Program::kermes(), "1", Mode::Check);
}

#[test]
fn replay_on_io_threads() {
    play_files(&Program::kermes(), "3", Mode::Check);
}

/// With `RECORD=1`, first writes Redis's replies into the files.
#[test]
#[ignore = "needs REDIS_SERVER"]
fn are_true_of_redis() {
    if env::var("RECORD").is_ok_and(|value| value == "1") {
        play_files(&Program::redis(), "1", Mode::Record);
    }
    play_files(&Program::redis(), "1", Mode::Check);
}

fn play_files(program: &Program, io_threads: &str, mode: Mode) {
    let arguments = ["--io-threads", io_threads, "--enable-debug-command", "yes"];
    let mut faults = Vec::new();
    for path in chosen_files() {
        let text = fs::read_to_string(&path).expect("a transcript is UTF-8");
        let played = play_text(&text, mode, || Server::start(program, &arguments));
        if !played.edits.is_empty() {
            fs::write(&path, played.applied_to(&text)).expect("a transcript is writable");
        }
        faults
            .extend(played.faults.iter().map(|(line, fault)| format!("{}:{line}: {fault}", path.display())));
    }
    assert!(faults.is_empty(), "\n{}\n\n{} faults in the transcripts", faults.join("\n\n"), faults.len());
}

/// The files whose name contains `TRANSCRIPT`.
fn chosen_files() -> Vec<PathBuf> {
    let filter = env::var("TRANSCRIPT").unwrap_or_default();
    let is_chosen = |name: &str| name.ends_with(".txt") && name.contains(&filter);
    let mut paths: Vec<_> = fs::read_dir(Path::new("tests/transcripts"))
        .expect("tests run at the top of the crate")
        .map(|entry| entry.expect("the directory is readable"))
        .filter(|entry| entry.file_name().to_str().is_some_and(is_chosen))
        .map(|entry| entry.path())
        .collect();
    assert!(!paths.is_empty(), "no transcript has {filter:?} in its name");
    paths.sort();
    paths
}

fn play_text(text: &str, mode: Mode, start: impl Fn() -> Server) -> Outcome {
    let mut total = Outcome::default();
    let mut shared = None;
    let cases = format::parse(text).unwrap_or_else(|fault| {
        total.faults.push(fault);
        Vec::new()
    });
    for case in cases {
        let mut own = None;
        let slot = if case.needs_own_server() { &mut own } else { &mut shared };
        let outcome = play_case(&case, mode, slot, &start);
        total.edits.extend(outcome.edits);
        total.faults.extend(
            outcome.faults.into_iter().map(|(line, fault)| (line, format!("{}\n    {fault}", case.title))),
        );
    }
    total
}

/// Plays `case` on the server in `slot`, or on a new one, and leaves an empty server there if it passes.
fn play_case(case: &Case, mode: Mode, slot: &mut Option<Server>, start: impl Fn() -> Server) -> Outcome {
    let mut server = slot.take().inspect(reset).unwrap_or_else(start);
    let mut outcome = player::play(case, &server, mode);
    match outcome.faults.last_mut() {
        None => *slot = Some(server),
        Some((_, fault)) => {
            if let Some((_, panic)) = server.log().split_once("panicked") {
                *fault = format!("{fault}\n    the server panicked{panic}");
            }
        }
    }
    outcome
}

fn reset(server: &Server) {
    let mut client = server.connect();
    // A blocked or subscribed client of the last case would still take part in this one.
    player::await_info(&mut client, "connected_clients", "1").expect("closed connections are dropped");
    assert_eq!(client.call(&["FLUSHALL"]), "+OK\r\n");
}

impl Outcome {
    fn applied_to(&self, text: &str) -> String {
        let lines = (1..).zip(text.lines());
        lines
            .flat_map(|(number, line)| [self.edits.get(&number).map_or(line, String::as_str), "\n"])
            .collect()
    }
}

#[test]
fn a_wrong_reply_is_reported_with_its_line() {
    let text = "# Wrong\n> ECHO a\n< $1\\r\\nb\\r\\n\n> PING\n<~ PONG\n\n# Unrecorded\n> PING\n";
    let outcome = play_text(text, Mode::Check, || Server::start(&Program::kermes(), &[]));
    assert_eq!(outcome.faults.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [3, 5, 8]);
    assert!(outcome.faults[0].1.ends_with(r"actual   < $1\r\na\r\n"));
}

#[test]
#[ignore = "needs REDIS_SERVER"]
fn the_recorder_fills_in_every_kind_of_reply() {
    let recorded = r"# Every marker
>& BLPOP jobs 0
? blocked_clients:1
@ b
> RPUSH jobs x
< :1\r\n
> SUBSCRIBE c d
< *3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n
< *3\r\n$9\r\nsubscribe\r\n$1\r\nd\r\n:2\r\n
@ a
<* *2\r\n$4\r\njobs\r\n$1\r\nx\r\n
> TIME
<~ \*2\r\n.*
>> PING\r\nQUIT\r\n
< +PONG\r\n
< +OK\r\n
<!
";
    let draft = recorded.lines().filter(|line| !line.starts_with("< ") && *line != "<!");
    let draft: String =
        draft.flat_map(|line| [if line.starts_with("<*") { "<*" } else { line }, "\n"]).collect();
    let outcome = play_text(&draft, Mode::Record, || Server::start(&Program::redis(), &[]));
    assert_eq!(outcome.faults, []);
    assert_eq!(outcome.applied_to(&draft), recorded);
}
