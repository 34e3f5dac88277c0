//! The command line and files.

use std::fs;

use tempfile::TempDir;

use super::shown;
use crate::config::loader::Loader;
use crate::config::start_error::{Origin, Place};
use crate::config::{Config, Invocation, parse_command_line};

fn start(args: &[&str]) -> Result<Config, String> {
    match parse_command_line(args.iter().map(Into::into)).map_err(|error| error.to_string())? {
        Invocation::Serve(config) => Ok(*config),
        other => panic!("{other:?}"),
    }
}

/// Starts from a file that holds `text`, which errors call `FILE`.
fn load(text: impl AsRef<[u8]>, args: &[&str]) -> Result<Config, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let path = file.path().to_str().unwrap();
    start(&[&[path], args].concat()).map_err(|error| error.replace(path, "FILE"))
}

#[test]
fn help_and_version_come_first() {
    assert!(matches!(parse_command_line(["-h".into()]), Ok(Invocation::Help)));
    assert!(matches!(parse_command_line(["--version".into()]), Ok(Invocation::Version)));
    assert_eq!(start(&[]).unwrap().source, None);
}

#[test]
fn the_example_loads_and_options_override_it() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/redis.conf.example");
    let config = start(&["./redis.conf.example", "--port", "1"]).unwrap();
    assert_eq!((config.port, &*shown(&config, "bind")), (1, "127.0.0.1 -::1"));
    assert_eq!(config.source.unwrap().canonicalize().unwrap(), fs::canonicalize(path).unwrap());
}

#[test]
fn options_group_as_in_redis() {
    let cases: [(&[&str], &str, &str); 9] = [
        (&["--bind", "a", "-b", "--port", "1"], "bind", "a -b"),
        (&["--bind", "a -b"], "bind", "a -b"),
        (&["--bind", ""], "bind", ""),
        (&["--maxmemory '700mb'", "--port 1"], "maxmemory", "734003200"),
        (&["--logfile", "--my \"log\"", "--port", "1"], "logfile", "--my \"log\""),
        (&["--logfile", "--save", "--save", "", "--port", "1"], "logfile", "--save"),
        (&["--save 900 1", "--save", "--port", "1"], "port", "1"),
        (&["--save", "900", "1", "--SAVE"], "save", ""),
        (&["--unixsocketperm", "0770"], "unixsocketperm", "770"),
    ];
    for (args, name, value) in cases {
        assert_eq!(shown(&start(args).unwrap(), name), value, "{args:?}");
    }
    assert_eq!(load("", &["port", "1"]).unwrap().port, 1);
}

#[test]
fn bad_options_name_their_place() {
    let cases: [(&[&str], &str); 7] = [
        (&["--zzz"], "1: Bad directive or wrong number of arguments: there is no setting 'zzz'"),
        (&["--port"], "1: 'port': wrong number of arguments"),
        (&["--hz", "1", "--port", "1", "2"], "3: 'port \"1\" \"2\"': wrong number of arguments"),
        (
            &["--port", "--bla", "--hz", "1"],
            "1: 'port \"--bla\"': argument couldn't be parsed into an integer",
        ),
        (&["--replicaof", "--a", "b"], "1: 'replicaof \"--a\" \"b\"': Invalid master port"),
        (&["--sentinel", "--port", "1"], "1: sentinel cannot be used: Kermes has no Sentinel mode"),
        (&["/no/such.conf"], "1: cannot read /no/such.conf: No such file or directory"),
    ];
    for (args, error) in cases {
        assert_eq!(
            start(args).unwrap_err(),
            format!("bad configuration in the command line, argument {error}")
        );
    }
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let clean = "# Note\n\nport 1\nlua-replicate-commands yes\nloglevel warning\n";
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(' ', "\t"),
        clean.replace('\n', " \n  "),
        clean.to_uppercase(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
    ] {
        let config = load(&text, &[]).unwrap();
        assert_eq!((config.port, &*shown(&config, "loglevel")), (1, "warning"), "{text:?}");
    }
}

#[test]
fn bad_files_name_the_line_and_the_cause() {
    for (text, error) in [
        ("\r\n\r\nMaxClient 5", "FILE, line 3: Bad directive"),
        ("maxclient 5", "there is no setting 'maxclient'; did you mean 'maxclients'?"),
        ("port=1", "separated by spaces alone; did you mean 'port'?"),
        ("port\u{a0}1", "not ASCII"),
        ("bind ::1 # local", "a comment needs a line of its own"),
        ("logfile 'a", "FILE, line 1: Unbalanced quotes"),
        ("unixsocketperm 888", "'unixsocketperm 888': argument couldn't be parsed as an octal number"),
        ("p\0o\0r\0t\0", "UTF-16"),
        ("port 1\ncluster-enabled yes\nport 2", "FILE, line 2: cluster-enabled cannot be turned on"),
        ("cluster-enabled yes", "no cluster mode"),
        ("loadmodule a.so", "Kermes loads no modules"),
    ] {
        let message = load(text, &[]).unwrap_err();
        assert!(message.contains(error), "{message}");
    }
}

#[test]
fn passwords_are_never_repeated() {
    let lines = [
        "tls-key-file-pass hunter2",
        "requirepas hunter2",
        "requirepass=hunter2",
        "requirepasshunter2",
        "masterauth a hunter2",
        "masterauth 'hunter2",
        "hunter2",
        "usr a on >hunter2",
        "rename-command CONFIG hunter2 a",
    ];
    let from_options = start(&["--daemonize", "--requirepass", "hunter2"]);
    for result in lines.map(|line| load(line, &[])).into_iter().chain([from_options]) {
        let message = result.unwrap_err();
        assert!(!message.contains("hunter2"), "{message}");
    }
    assert!(format!("{:?}", load("masterauth hunter2", &[])).contains("masterauth: Some(Secret(..))"));
}

#[test]
fn a_later_line_can_turn_off_what_would_be_refused() {
    let config =
        load("cluster-enabled yes\nsave 900 1\nsave 60 5\n", &["--cluster-enabled", "no", "--save", ""])
            .unwrap();
    assert!(!config.cluster_enabled && config.save.is_empty());
}

#[test]
fn save_lines_add_up_until_an_empty_one() {
    let mut loader = Loader::default();
    for line in ["save 1 1", "save ''", "save 900 1", "save '300 10 60 5'"] {
        loader.read_line(line.as_bytes(), &Place { origin: Origin::CommandLine, number: 1 }).unwrap();
    }
    assert_eq!(shown(&loader.config, "save"), "900 1 300 10 60 5");
}

#[test]
fn includes_start_from_dir_and_cannot_loop() {
    let root = TempDir::new().unwrap();
    let directory = root.path().canonicalize().unwrap().join("[odd]");
    fs::create_dir(&directory).unwrap();
    for (name, text) in
        [("a.conf", "port 1\nhz 1"), ("b.conf", "port 2"), (".c.conf", "?"), ("loop", "include loop")]
    {
        fs::write(directory.join(name), text).unwrap();
    }
    let moved = format!("dir {}\ndir ./[odd]\n", root.path().display());
    let config = load(format!("{moved}include *.conf\ninclude none*\n"), &[]).unwrap();
    assert_eq!((config.port, config.hz, config.dir), (2, 1, directory));
    assert!(load(&moved, &["--include", "loop"]).unwrap_err().contains("loop, line 1: includes nest"));
    assert!(load(format!("{moved}include gone"), &[]).unwrap_err().contains("FILE, line 3: cannot read"));
}
