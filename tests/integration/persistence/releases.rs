//! Files that released versions wrote, which every later one must load. They are never written again.
//!
//! The snapshot and the log hold the same data: every type, once under `early:` and once under
//! `late:`. In the log, the first lot is in the base and the second in the increment.

use std::fs;
use std::path::Path;

use super::{Disk, LOGGED, say};

const RELEASE: &str = "tests/fixtures/releases/0.1.0";
const DIGEST: &str = "3fdcaa27ab873ed96945e2ff8c312e10907404d9";
/// The start of the year 3000.
const DEADLINE: &str = "32503680000000";

fn loads_whole(files: &[&str], arguments: &[&str]) {
    let disk = Disk::new();
    for file in files {
        fs::create_dir_all(disk.path(file).parent().unwrap()).unwrap();
        fs::copy(Path::new(RELEASE).join(file), disk.path(file)).unwrap();
    }
    let (_server, mut client) = disk.start(arguments);
    assert_eq!(say(&mut client, "DEBUG DIGEST").text(), DIGEST);
    // The digest leaves out the times of deadlines, consumer groups and functions.
    for lot in ["early", "late"] {
        let mut ask = |command: &str| say(&mut client, &command.replace('@', lot));
        assert_eq!(ask("GET @:string").text(), "hello");
        assert_eq!(ask("ARGET @:array 100000").text(), "far");
        assert_eq!(ask("PEXPIRETIME @:string").text(), DEADLINE);
        assert_eq!(ask("PEXPIRETIME @:list").text(), DEADLINE);
        assert_eq!(ask("HPEXPIRETIME @:timed FIELDS 1 a").items()[0].text(), DEADLINE);
        assert_eq!(ask("HPEXPIRETIME @:big-timed FIELDS 1 a").items()[0].text(), DEADLINE);
        assert_eq!(ask("XPENDING @:stream group - + 9 reader").items()[0].items()[0].text(), "1-1");
        assert_eq!(ask("FCALL @ 0").integer(), 7);
    }
}

#[test]
fn a_released_snapshot_loads() {
    loads_whole(&["dump.rdb"], &[]);
}

#[test]
fn a_released_log_loads() {
    let files = [
        "appendonlydir/appendonly.aof.manifest",
        "appendonlydir/appendonly.aof.2.base.rdb",
        "appendonlydir/appendonly.aof.2.incr.aof",
    ];
    loads_whole(&files, LOGGED);
}
