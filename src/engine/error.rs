//! A client's mistake, as it is told.

use std::borrow::Cow;

use crate::value::WrongType;

/// The text of an error reply, starting with its code.
///
/// Errors that several families share are here. Each family keeps its own beside its commands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Cow<'static, [u8]>);

pub type Outcome = Result<(), Error>;

/// How much of a client's text an error about an unknown name repeats.
const QUOTED_BYTES_MAX: usize = 128;

impl Error {
    pub const SYNTAX: Self = Self::new("ERR syntax error");
    pub const WRONG_TYPE: Self =
        Self::new("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const NOT_INTEGER: Self = Self::new("ERR value is not an integer or out of range");
    pub const NOT_FLOAT: Self = Self::new("ERR value is not a valid float");
    pub const NOT_POSITIVE: Self = Self::new("ERR value is out of range, must be positive");
    pub const OVERFLOW: Self = Self::new("ERR increment or decrement would overflow");
    pub const NOT_FINITE: Self = Self::new("ERR increment would produce NaN or Infinity");
    pub const OUT_OF_MEMORY: Self = Self::new("OOM command not allowed when used memory > 'maxmemory'.");
    pub const READ_ONLY: Self = Self::new("READONLY You can't write against a read only replica.");
    pub const STALE: Self =
        Self::new("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.");
    pub const TOO_FEW_REPLICAS: Self = Self::new("NOREPLICAS Not enough good replicas to write.");
    pub const TOO_MANY_CLIENTS: Self = Self::new("ERR max number of clients reached");
    pub const LOADING: Self = Self::new("LOADING Redis is loading the dataset in memory");
    pub const NO_SUCH_KEY: Self = Self::new("ERR no such key");
    pub const NO_SUCH_DATABASE: Self = Self::new("ERR DB index is out of range");
    pub const STRING_TOO_LONG: Self =
        Self::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");

    pub const fn new(text: &'static str) -> Self {
        Self(Cow::Borrowed(text.as_bytes()))
    }

    /// An error that repeats what a client sent, byte for byte up to any NUL, as Redis does.
    pub fn quoting(before: &str, quoted: &[u8], after: &str) -> Self {
        Self([before.as_bytes(), until_nul(quoted), after.as_bytes()].concat().into())
    }

    pub fn arity(command: &str) -> Self {
        format!("ERR wrong number of arguments for '{command}' command").into()
    }

    pub fn unknown_command(name: &[u8], args: &[&[u8]]) -> Self {
        let mut text = [b"ERR unknown command '", shortened(name, QUOTED_BYTES_MAX), b"'"].concat();
        if !args.is_empty() {
            text.extend(b", with args beginning with: ");
        }
        let end = text.len() + QUOTED_BYTES_MAX;
        for arg in args {
            let Some(room @ 1..) = end.checked_sub(text.len()) else { break };
            text.extend([b"'", shortened(arg, room), b"' "].concat());
        }
        Self(text.into())
    }

    pub fn unknown_subcommand(command: &str, subcommand: &[u8]) -> Self {
        Self::see_help("ERR unknown subcommand '", command, subcommand)
    }

    pub fn subcommand_syntax(command: &str, subcommand: &[u8]) -> Self {
        Self::see_help("ERR unknown subcommand or wrong number of arguments for '", command, subcommand)
    }

    fn see_help(before: &str, command: &str, subcommand: &[u8]) -> Self {
        let after = format!("'. Try {} HELP.", command.to_ascii_uppercase());
        Self::quoting(before, shortened(subcommand, QUOTED_BYTES_MAX), &after)
    }

    pub fn text(&self) -> &[u8] {
        &self.0
    }

    /// The first word, such as `ERR` or `WRONGTYPE`.
    pub fn code(&self) -> &[u8] {
        self.0.split(|&byte| byte == b' ').next().unwrap_or_default()
    }
}

fn until_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

fn shortened(text: &[u8], len: usize) -> &[u8] {
    until_nul(&text[..text.len().min(len)])
}

impl From<String> for Error {
    fn from(text: String) -> Self {
        Self(text.into_bytes().into())
    }
}

impl From<Vec<u8>> for Error {
    fn from(text: Vec<u8>) -> Self {
        Self(text.into())
    }
}

impl From<WrongType> for Error {
    fn from(_: WrongType) -> Self {
        Self::WRONG_TYPE
    }
}
