//! `CONFIG GET` and `CONFIG SET`, against the replies of Redis 8.8.

use std::collections::HashSet;

use super::shown;
use crate::config::{ChangeError, Config, Flags, SETTINGS, Setting};

fn change(pairs: &[(&str, &str)], protected_allowed: bool) -> Result<Config, ChangeError> {
    let pairs = Vec::from_iter(pairs.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())));
    Config::default().with_changes(&pairs, protected_allowed)
}

fn names(patterns: &[&[u8]]) -> Vec<String> {
    Config::default().get(patterns).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn names_are_distinct_and_defaults_read_back() {
    let mut seen = HashSet::new();
    assert!(Setting::by_name().all(|(name, _)| seen.insert(name)));
    for setting in SETTINGS.iter().filter(|setting| !setting.flags.contains(Flags::IMMUTABLE)) {
        let default = shown(&Config::default(), setting.name);
        assert_eq!(shown(&change(&[(setting.name, &default)], true).unwrap(), setting.name), default);
    }
}

#[test]
fn get_finds_each_name_once_and_hidden_ones_only_exactly() {
    assert_eq!(names(&[b"MaxClients", b"maxclients", b"MAXCLIENT?", b"nothing"]), ["MaxClients"]);
    assert_eq!(names(&[b"*-priority"]), ["replica-priority", "slave-priority"]);
    assert_eq!(names(&[b"key-load-dela?", b"watchdog-period"]), ["watchdog-period"]);
    // Redis's 218, and `busy-poll-usec`.
    assert_eq!(names(&[b"*"]).len(), 219);
}

#[test]
fn values_come_back_in_their_plain_form() {
    for (name, given, plain) in [
        ("protected-mode", "NO", "no"),
        ("maxmemory", "1K", "1000"),
        ("maxmemory", "3gB", "3221225472"),
        ("maxmemory", "99999999999999999999999", "18446744073709551615"),
        ("maxmemory-clients", "10%", "10%"),
        ("hz", "0", "1"),
        ("hz", "9999", "500"),
        ("lua-time-limit", "7", "7"),
        ("oom-score-adj", "Relative", "yes"),
        ("shutdown-on-sigint", "force nosave now", "nosave now force"),
        ("cluster-slot-stats-enabled", "net cpu", "cpu net"),
        ("notify-keyspace-events", "KEAn", "AKE"),
        ("notify-keyspace-events", "VmEcn$", "$ncEmV"),
        ("bind", "", ""),
        ("bind", "127.0.0.1 -::1", "127.0.0.1 -::1"),
        ("latency-tracking-info-percentiles", "0 1e2 99.99999949", "0 100 99.999999"),
        (
            "client-output-buffer-limit",
            "PubSub 1k 2 3 replica 4 5 6",
            "normal 0 0 0 slave 4 5 6 pubsub 1000 2 3",
        ),
        ("proc-title-template", "{{{port}}", "{{{port}}"),
    ] {
        assert_eq!(shown(&change(&[(name, given)], false).unwrap(), name), plain, "{name} {given}");
    }
}

#[test]
fn bad_values_get_their_reasons() {
    for (name, given, reason) in [
        ("protected-mode", "1", "argument must be 'yes' or 'no'"),
        ("port", "01", "argument couldn't be parsed into an integer"),
        ("port", "65536", "argument must be between 0 and 65535 inclusive"),
        ("maxmemory", "1.5gb", "argument must be a memory value"),
        ("proto-max-bulk-len", "1m", "argument must be between 1048576 and 9223372036854775807 inclusive"),
        ("maxmemory-clients", "101%", "percentage argument must be less or equal to 100"),
        ("maxmemory-clients", "-1", "argument must be a memory or percent value"),
        ("appendfsync", "x", "argument(s) must be one of the following: everysec, always, no"),
        (
            "shutdown-on-sigint",
            "save nosave",
            "shutdown options SAVE and NOSAVE can't be used simultaneously",
        ),
        ("notify-keyspace-events", "k", "Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'."),
        ("save", "900", "Invalid save parameters"),
        ("save", "0 1", "Invalid save parameters"),
        ("dir", "/dev/null", "Not a directory"),
        ("dir", "", "No such file or directory"),
        ("dbfilename", "a/b", "dbfilename can't be a path, just a filename"),
        ("array-slice-size", "300", "array-slice-size must be a power of two"),
        ("array-sparse-kmin", "10", "array-sparse-kmin must be less than array-sparse-kmax"),
        ("cluster-announce-hostname", &"a".repeat(256), "Hostnames must be less than 256 characters"),
        ("oom-score-adj-values", "0 1", "wrong number of arguments"),
        ("key-memory-histograms", "yes", "memory tracking cannot be enabled at runtime"),
        ("proc-title-template", "{x}", "template format is invalid or contains unknown variables"),
        (
            "client-output-buffer-limit",
            "master 1 1 1",
            "Invalid client class specified in buffer limit configuration.",
        ),
    ] {
        assert_eq!(change(&[(name, given)], true).unwrap_err(), ChangeError::failed(name, reason));
    }
}

#[test]
fn names_are_checked_before_values() {
    let error = |pairs| change(pairs, false).unwrap_err();
    assert_eq!(
        error(&[("port", "x"), ("Nope", "1")]).to_string(),
        "Unknown option or number of arguments for CONFIG SET - 'Nope'"
    );
    assert_eq!(
        error(&[("port", "x"), ("DataBases", "1")]).to_string(),
        "CONFIG SET failed (possibly related to argument 'DataBases') - can't set immutable config"
    );
    assert_eq!(error(&[("dir", "/")]), ChangeError::failed("dir", "can't set protected config"));
    assert_eq!(error(&[("hz", "1"), ("HZ", "1")]), ChangeError::failed("HZ", "duplicate parameter"));
    assert_eq!(
        change(&[("slave-priority", "1"), ("replica-priority", "2")], false).unwrap().replica_priority,
        2
    );
}

#[test]
fn promises_that_cannot_be_kept_are_refused() {
    for (name, value) in [("tls-key-file-pass", "hunter2"), ("tls-client-key-file-pass", "hunter2")] {
        let error = change(&[(name, value)], true).unwrap_err().to_string();
        assert!(error.contains("cannot be turned on: Kermes") && !error.contains("hunter2"), "{error}");
    }
}
