//! The configuration file of a running server.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Program, Server};

#[test]
fn a_rewrite_follows_links_and_keeps_permissions() {
    let directory = tempfile::tempdir().unwrap();
    let (file, link) = (directory.path().join("real.conf"), directory.path().join("link.conf"));
    fs::write(&file, "# Mine\nmaxmemory 1gb\n").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    let server = Server::start(&Program::kermes(), &[link.to_str().unwrap()]);
    let mut client = server.connect();
    client.call(&["CONFIG", "SET", "maxmemory", "2000000000"]);
    assert_eq!(client.call(&["CONFIG", "REWRITE"]).text(), "OK");
    assert!(fs::read_to_string(&file).unwrap().starts_with("# Mine\nmaxmemory 2000000000\n"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(link.is_symlink());
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);

    drop(directory);
    let error = client.call(&["CONFIG", "REWRITE"]).text();
    assert!(error.starts_with("ERR Rewriting config file: ") && error.contains("No such file"), "{error}");
}

#[test]
fn a_rewrite_needs_a_file() {
    let server = Server::start(&Program::kermes(), &[]);
    let reply = server.connect().call(&["CONFIG", "REWRITE"]);
    assert_eq!(reply.text(), "ERR The server is running without a config file");
}

#[test]
fn a_renamed_command_answers_only_to_its_new_name() {
    let renames = [["GET", "Fetch-1"], ["config", "c"], ["KEYS", ""]];
    let server =
        Server::start(&Program::kermes(), &renames.map(|[old, new]| ["--rename-command", old, new]).concat());
    let mut client = server.connect();
    for refused in [&["GET", "a"][..], &["KEYS", "*"], &["", "*"], &["CONFIG", "HELP"]] {
        assert!(client.call(refused).text().starts_with("ERR unknown command"));
    }
    assert!(client.call(&["EVAL", "return redis.call('keys', '*')", "0"]).is_error());
    assert!(client.call(&["fETCH-1", "a"]).is_null());
    assert!(client.call(&["C", "HELP"]).items()[0].text().starts_with("CONFIG "));
    assert_eq!(client.call(&["COMMAND", "LIST", "FILTERBY", "PATTERN", "keys"]), "*0\r\n");
}

#[test]
fn the_log_loads_whatever_commands_are_renamed() {
    let directory = tempfile::tempdir().unwrap();
    let logged =
        ["--appendonly", "yes", "--dir", directory.path().to_str().unwrap(), "--rename-command", "RPUSH"];
    for (length, name) in (1..).zip(["first", "second"]) {
        let server = Server::start(&Program::kermes(), &[&logged[..], &[name]].concat());
        assert_eq!(server.connect().call(&[name, "list", "x"]).integer(), length);
    }
    let server = Server::start(&Program::kermes(), &[&logged[..], &[""]].concat());
    assert_eq!(server.connect().call(&["LLEN", "list"]).integer(), 2);
}

#[test]
fn a_bad_rename_names_its_place() {
    for (old, new, reason) in
        [("NONE", "hunter2", "No such command"), ("GET", "set", "Target command name already")]
    {
        let (_, log) = Server::try_start(&Program::kermes(), &["--rename-command", old, new]).err().unwrap();
        assert!(log.contains(&format!("argument 7: {reason}")) && !log.contains("hunter2"), "{log}");
    }
}
