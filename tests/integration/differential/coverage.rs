//! Holds the grammars to Redis's own list of commands and options.

use std::collections::BTreeSet;

use super::generator::{self, Command};
use super::session::Session;
use crate::command_table::field;
use crate::support::{Program, Reply, Server};

const DATA_GROUPS: &str = "array bitmap generic geo hash hyperloglog list set sorted-set stream string";
/// Prose, a self-test, other servers, and two figures of eviction that stay empty here.
const LEFT_OUT: &str = "help pfselftest migrate wait waitaof freq idletime";
const ENCODINGS: &str =
    "int embstr raw listpack listpackex quicklist intset hashtable skiplist stream sliced-array";

#[test]
#[ignore = "needs REDIS_SERVER"]
fn every_data_command_option_and_encoding_is_reached() {
    let mut missing = documented_options();
    missing.extend(ENCODINGS.split(' ').map(|encoding| ("object".into(), encoding.into())));
    let mut session = Session::start(Program::redis());
    for family in generator::families() {
        let dialogue = dialogue(&mut session, &family);
        let refused = dialogue.iter().filter(|(_, reply)| reply.is_error()).count();
        assert!(refused * 4 < dialogue.len(), "{family}: {refused} of {} commands fail", dialogue.len());
        for (command, reply) in dialogue.iter().filter(|(_, reply)| has_substance(reply)) {
            let lower = |word: &[u8]| String::from_utf8_lossy(word).to_lowercase();
            for word in command.iter().map(Vec::as_slice).chain([reply.bytes()]) {
                missing.remove(&(lower(&command[0]), lower(word)));
            }
        }
    }
    assert!(missing.is_empty(), "never sent, or never to any effect: {missing:?}");
}

fn dialogue(session: &mut Session, family: &str) -> Vec<(Command, Reply)> {
    let mut dialogue = Vec::new();
    for steps in generator::episodes(family, 0).take(100) {
        let commands: Vec<_> = steps.into_iter().flat_map(|step| step.commands).collect();
        session.reset();
        let replies = session.run(&commands.iter().collect::<Vec<_>>()).unwrap();
        dialogue.extend(commands.into_iter().zip(replies));
    }
    dialogue
}

/// Whether it holds more than errors, zeros and the codes for "no such thing".
fn has_substance(reply: &Reply) -> bool {
    match reply.kind() {
        b'*' | b'~' | b'%' => reply.items().iter().any(has_substance),
        b':' => reply.integer() > 0,
        _ => !reply.is_error() && !reply.is_null(),
    }
}

/// Each data command's name, paired with itself and with each of its subcommands and keywords.
fn documented_options() -> BTreeSet<(String, String)> {
    let server = Server::start(&Program::redis(), &[]);
    let mut options = BTreeSet::new();
    for entry in server.connect().call(&["COMMAND", "DOCS"]).items().chunks(2) {
        let (name, docs) = (entry[0].text(), &entry[1]);
        let group = field(docs, "group").expect("each command has a group").text();
        if DATA_GROUPS.split(' ').any(|data| data == group) {
            options.extend(keywords(docs).into_iter().chain([name.clone()]).map(|word| (name.clone(), word)));
        }
    }
    options.retain(|(name, word)| !LEFT_OUT.split(' ').any(|left_out| left_out == name || left_out == word));
    options
}

fn keywords(docs: &Reply) -> Vec<String> {
    let items = |name| field(docs, name).map(|list| list.items()).unwrap_or_default();
    let mut words: Vec<_> =
        field(docs, "token").map(|token| token.text().to_lowercase()).into_iter().collect();
    words.extend(items("arguments").iter().flat_map(keywords));
    for subcommand in items("subcommands").chunks(2) {
        words.extend(subcommand[0].text().split('|').skip(1).map(String::from));
        words.extend(keywords(&subcommand[1]));
    }
    words
}
