//! The rules of the source tree that the compiler does not know.

use std::fs;
use std::path::{Path, PathBuf};

const LINES_MAX: usize = 600;

fn sources(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The first path component under `src`, without any extension.
fn layer_of(path: &Path) -> &str {
    path.iter().nth(1).unwrap().to_str().unwrap().trim_end_matches(".rs")
}

#[test]
fn each_layer_imports_only_those_before_it() {
    let root = fs::read_to_string("src/lib.rs").unwrap();
    let declared = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    let layers: Vec<_> = declared.collect();
    assert_eq!(layers[0], "sys");
    for path in sources(Path::new("src")) {
        let text = fs::read_to_string(&path).unwrap();
        let hides_its_layer = ["use crate::{", "super::super"].iter().any(|form| text.contains(form));
        assert!(!hides_its_layer, "{} has an import that this test cannot follow", path.display());
        for later in layers.iter().skip_while(|&&layer| layer != layer_of(&path)).skip(1) {
            assert!(!text.contains(&format!("crate::{later}")), "{} imports {later}", path.display());
        }
    }
}

#[test]
fn unsafe_code_stays_behind_its_fences() {
    let fences = ["src/sys", "src/collections", "src/value/entry.rs", "src/script/lua"];
    for path in sources(Path::new("src")) {
        let is_fenced = fences.iter().any(|fence| path.starts_with(fence));
        assert!(
            is_fenced || !fs::read_to_string(&path).unwrap().contains("unsafe_code"),
            "{}",
            path.display()
        );
    }
}

#[test]
fn no_file_grows_too_long() {
    for path in sources(Path::new("src")) {
        let lines = fs::read_to_string(&path).unwrap().lines().count();
        assert!(lines <= LINES_MAX, "{} has {lines} lines: does it have two jobs?", path.display());
    }
}
