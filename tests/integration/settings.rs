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
