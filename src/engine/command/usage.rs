//! A command's arguments, written as one line and read into the tree that `COMMAND DOCS` gives.
//!
//! | Notation | Meaning |
//! |---|---|
//! | `NX`, `*`, `""` | a word to be sent as it is |
//! | `value`, `count:int` | a string, or an `int`, `float`, `time`, `pattern` or `key`; `key` alone is a key |
//! | `[a b]`, `<a b>` | an optional group, a required group |
//! | `[a\|b]`, `<a\|b>` | a choice |
//! | `a...` | one or more; `[GET pattern]...` repeats the word too, `[ID id...]` does not |

use std::iter::Peekable;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub kind: Kind,
    /// The word that introduces it.
    pub token: Option<&'static str>,
    pub optional: bool,
    pub repeat: Repeat,
    pub children: Vec<Argument>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    String,
    Integer,
    Double,
    Key,
    Pattern,
    UnixTime,
    PureToken,
    OneOf,
    Block,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["string", "integer", "double", "key", "pattern", "unix-time", "pure-token", "oneof", "block"]
            [self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repeat {
    #[default]
    Once,
    Values,
    WithToken,
}

/// # Panics
/// If `usage` is malformed. A test reads that of every command.
pub fn parse(usage: &'static str) -> Vec<Argument> {
    let mut lexemes = lexemes(usage).peekable();
    let arguments = sequence(&mut lexemes);
    assert_eq!(lexemes.next(), None, "in the usage {usage:?}");
    arguments
}

/// `usage` as people read it, without the types.
pub fn display(usage: &str) -> String {
    let plain = [":int", ":float", ":time", ":pattern", ":key"]
        .iter()
        .fold(usage.to_owned(), |text, kind| text.replace(kind, ""));
    plain.replace("...", " ...").replace('|', " | ")
}

fn lexemes(mut rest: &'static str) -> impl Iterator<Item = &'static str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let len = match rest.find([' ', '[', ']', '<', '>', '|', '.']) {
            Some(0) if rest.starts_with("...") => 3,
            Some(len) => len.max(1),
            None => rest.len(),
        };
        let lexeme;
        (lexeme, rest) = rest.split_at(len);
        (len > 0).then_some(lexeme)
    })
}

fn sequence(lexemes: &mut Peekable<impl Iterator<Item = &'static str>>) -> Vec<Argument> {
    let mut arguments = Vec::new();
    while let Some(lexeme) = lexemes.next_if(|lexeme| !["]", ">", "|"].contains(lexeme)) {
        let mut argument = match lexeme {
            "[" => Argument { optional: true, ..group(lexemes, "]") },
            "<" => group(lexemes, ">"),
            word => single(word),
        };
        if lexemes.next_if_eq(&"...").is_some() {
            argument.repeat = if argument.token.is_some() { Repeat::WithToken } else { Repeat::Values };
        }
        arguments.push(argument);
    }
    arguments
}

fn group(lexemes: &mut Peekable<impl Iterator<Item = &'static str>>, close: &str) -> Argument {
    let mut choices = vec![joined(sequence(lexemes))];
    while lexemes.next_if_eq(&"|").is_some() {
        choices.push(joined(sequence(lexemes)));
    }
    assert_eq!(lexemes.next(), Some(close));
    parent(Kind::OneOf, choices)
}

/// Makes one argument of several in a row. A leading word becomes the token of the rest.
fn joined(mut parts: Vec<Argument>) -> Argument {
    let introduced = match parts.as_slice() {
        [first, second] => first.is_bare_token() && second.token.is_none() && !second.optional,
        [first, _, ..] => first.is_bare_token(),
        _ => false,
    };
    let token = if introduced { parts.remove(0).token } else { None };
    let argument = parent(Kind::Block, parts);
    Argument { token: token.or(argument.token), ..argument }
}

fn parent(kind: Kind, children: Vec<Argument>) -> Argument {
    match <[Argument; 1]>::try_from(children) {
        Ok([only]) => only,
        Err(children) => {
            let names: Vec<&str> = children.iter().map(|child| child.name.as_str()).collect();
            Argument { name: names.join("-"), kind, children, ..Argument::default() }
        }
    }
}

fn single(word: &'static str) -> Argument {
    if !word.contains(char::is_lowercase) {
        let name = word.to_ascii_lowercase();
        return Argument {
            name,
            kind: Kind::PureToken,
            token: Some(word.trim_matches('"')),
            ..Argument::default()
        };
    }
    let (name, kind) = match word.rsplit_once(':') {
        Some((name, "int")) => (name, Kind::Integer),
        Some((name, "float")) => (name, Kind::Double),
        Some((name, "time")) => (name, Kind::UnixTime),
        Some((name, "pattern")) => (name, Kind::Pattern),
        Some((name, "key")) => (name, Kind::Key),
        _ if word == "key" => (word, Kind::Key),
        _ if word == "pattern" => (word, Kind::Pattern),
        _ => (word, Kind::String),
    };
    Argument { name: name.into(), kind, ..Argument::default() }
}

impl Argument {
    fn is_bare_token(&self) -> bool {
        self.kind == Kind::PureToken && !self.optional
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_choices_tokens_and_repeats() {
        let [key, choice, get, pairs] =
            &parse("key [NX|EX seconds:int] [GET pattern]... <field value>...")[..]
        else {
            panic!("there are four arguments");
        };
        assert_eq!(key.kind, Kind::Key);
        let choices: Vec<_> = choice.children.iter().map(|child| (child.token, child.kind)).collect();
        assert_eq!(choices, [(Some("NX"), Kind::PureToken), (Some("EX"), Kind::Integer)]);
        assert_eq!((choice.kind, choice.optional), (Kind::OneOf, true));
        assert_eq!((get.token, get.kind, get.repeat), (Some("GET"), Kind::Pattern, Repeat::WithToken));
        assert_eq!((pairs.kind, pairs.repeat, pairs.children.len()), (Kind::Block, Repeat::Values, 2));
    }
}
