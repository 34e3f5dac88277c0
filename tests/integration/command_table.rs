//! What `COMMAND` says of each command, which clients use to route and to cache.

use crate::order::Unordered;
use crate::support::{Client, Program, Reply, Server};

const INFO_PARTS: [&str; 8] =
    ["name", "arity", "flags", "first key", "last key", "key step", "ACL categories", "tips"];

#[test]
#[ignore = "needs REDIS_SERVER"]
fn every_command_is_described_as_in_redis() {
    let servers = [Program::kermes(), Program::redis()].map(|program| Server::start(&program, &[]));
    let [mut kermes, mut redis] = servers.each_ref().map(Server::connect);
    let mut differences = Vec::new();
    for protocol in ["2", "3"] {
        kermes.call(&["HELLO", protocol]);
        redis.call(&["HELLO", protocol]);
        let names = names_in(&kermes.call(&["COMMAND"]));
        assert!(names.iter().any(|name| name == "get"), "COMMAND lists {names:?}");
        for name in names.into_iter().filter(|name| !name.starts_with("kermes")) {
            let (actual, expected) = (description(&mut kermes, &name), description(&mut redis, &name));
            for ((part, actual), (_, expected)) in
                actual.iter().zip(&expected).filter(|(one, other)| one != other)
            {
                differences.push(format!("{name}: {part}\n    expected {expected}\n    actual   {actual}"));
            }
        }
        assert!(differences.is_empty(), "in RESP{protocol}:\n{}", differences.join("\n"));
    }
}

/// The value of `name` in a map, or in an array of pairs.
pub fn field(map: &Reply, name: &str) -> Option<Reply> {
    map.items().chunks_exact(2).find(|pair| pair[0].bytes() == name.as_bytes()).map(|pair| pair[1].clone())
}

/// Commands and their subcommands, such as `object|encoding`.
fn names_in(table: &Reply) -> Vec<String> {
    let names = |info: Vec<Reply>| [vec![info[0].text()], names_in(&info[9])].concat();
    table.items().iter().map(Reply::items).flat_map(names).collect()
}

/// The parts that must match, by name. Prose is left out, since ours is our own.
fn description(client: &mut Client, name: &str) -> Vec<(&'static str, String)> {
    let info = client.call(&["COMMAND", "INFO", name]).items()[0].items();
    let Some(key_specs) = info.get(INFO_PARTS.len()) else { return vec![("name", "no such command".into())] };
    let docs = field(&client.call(&["COMMAND", "DOCS", name]), name);
    let documented = |part| (part, format!("{:?}", docs.as_ref().and_then(|docs| field(docs, part))));
    let key_spec = |spec| ["flags", "begin_search", "find_keys"].map(|part| field(spec, part));

    let mut parts: Vec<_> =
        INFO_PARTS.into_iter().zip(info.iter().map(|part| Unordered::Items.sort(part).to_string())).collect();
    parts.push(("key specs", format!("{:?}", key_specs.items().iter().map(key_spec).collect::<Vec<_>>())));
    parts.extend(["since", "group"].map(documented));
    parts
}

#[test]
fn the_benchmark_times_every_data_command() {
    use kermes::engine::command::Group::{Cluster, Connection, PubSub, Scripting, Server, Transactions};
    // These wait for another server, need another policy, or are for debugging.
    const UNTIMED: [&str; 6] = ["migrate", "wait", "waitaof", "object|freq", "pfdebug", "pfselftest"];
    let (table, rows) = (kermes::commands::table(), include_str!("../../benches/compare/commands.txt"));
    let requests = rows.lines().map(|line| line.trim_start_matches(['*', '!', ' ']));
    let timed =
        Vec::from_iter(requests.filter_map(|line| {
            Some(table.lookup_args(&Vec::from_iter(line.split(' ').map(str::as_bytes)))?.id)
        }));
    let untimed = table.all().iter().filter(|listed| {
        ![Cluster, Connection, PubSub, Scripting, Server, Transactions].contains(&listed.group)
            && listed.command.handler.is_some()
            && listed.command.name != "help"
            && !timed.contains(&listed.id)
            && !UNTIMED.contains(&listed.full_name.as_str())
    });
    assert_eq!(Vec::from_iter(untimed.map(|listed| &listed.full_name)), Vec::<&String>::new());
}
