//! The ways in which a command can be run, and what is compared in each.

use super::check::Check;
use super::generator::{Command, words};
use crate::support::Reply;

pub const MARK_CHANNEL: &[u8] = b"__mark";
/// Lua passes no more arguments than about this.
const SCRIPT_ARGS_MAX: usize = 7000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Plain,
    InTransaction,
    InScript,
    /// Plainly, but what is compared is the keyspace events that it sets off.
    Announced,
}

impl Manner {
    pub const ALL: [Self; 4] = [Self::Plain, Self::InTransaction, Self::InScript, Self::Announced];

    /// What to send in the place of `command`.
    pub fn wrap(self, command: &Command) -> Vec<Command> {
        let sets_the_scene =
            [&b"HELLO"[..], b"SELECT", b"CONFIG"].contains(&&*command[0].to_ascii_uppercase());
        let mark = || words(&[b"PUBLISH", MARK_CHANNEL, b""]);
        match self {
            _ if sets_the_scene || matches!(Check::of(command), Check::Scan { .. }) => vec![command.clone()],
            Self::InTransaction => vec![words(&[b"MULTI"]), command.clone(), words(&[b"EXEC"])],
            // A script turns scores into strings, which a RESP3 probe of the set would not confirm.
            Self::InScript if command[0].eq_ignore_ascii_case(b"ZRANDMEMBER") => vec![command.clone()],
            Self::InScript if command.len() <= SCRIPT_ARGS_MAX => {
                vec![[words(&[b"EVAL", b"return redis.pcall(unpack(ARGV))", b"0"]), command.clone()].concat()]
            }
            Self::Announced => vec![mark(), command.clone(), mark()],
            Self::Plain | Self::InScript => vec![command.clone()],
        }
    }

    /// The command's own reply, among those to what `wrap` gave.
    pub fn unwrap(self, mut replies: Vec<Reply>) -> Reply {
        let executed =
            replies.get(2).filter(|_| self == Self::InTransaction).and_then(|reply| reply.items().pop());
        executed.unwrap_or_else(|| replies.swap_remove(replies.len() / 2))
    }
}
