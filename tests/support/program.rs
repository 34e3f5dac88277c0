use std::env;
use std::path::{self, PathBuf};

/// The path of an executable.
#[derive(Clone)]
pub struct Program(pub PathBuf);

impl Program {
    /// The server under test: `KERMES_SERVER`, or else the one that Cargo built.
    pub fn kermes() -> Self {
        match (env::var_os("KERMES_SERVER"), option_env!("CARGO_BIN_EXE_kermes-server")) {
            (None, Some(built)) => Self(built.into()),
            _ => Self::named_by("KERMES_SERVER"),
        }
    }

    pub fn redis() -> Self {
        Self::named_by("REDIS_SERVER")
    }

    pub fn named_by(variable: &str) -> Self {
        let Some(value) = env::var_os(variable) else {
            panic!("set {variable} to the path of that program (see docs/development.md)");
        };
        // Servers run in a directory of their own, where a relative path would mean something else.
        match path::absolute(&value) {
            Ok(path) if path.is_file() => Self(path),
            _ => panic!("{variable} is {value:?}, which is not a file"),
        }
    }
}
