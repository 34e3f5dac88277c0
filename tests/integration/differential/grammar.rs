//! The notation of the files in families/, parsed. docs/development.md describes it.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::quoting;

/// An index into `Grammar::rules`.
pub type Rule = usize;

pub enum Node {
    Word(Vec<u8>),
    Number(RangeInclusive<i64>),
    Rule(Rule),
    /// `&rule`: what the rule gave last.
    Recall(Rule),
    /// `;`
    EndOfCommand,
    Sequence(Vec<Node>),
    /// `a^b`: one word.
    Joined(Vec<Node>),
    /// `(3:a | b)`
    Choice(Vec<(u32, Node)>),
    /// `<a | b>`: chosen once for the whole episode.
    Theme(Vec<(u32, Node)>),
    /// `item{times}`, or `#item{times}` to put the count first.
    Repeat {
        item: Box<Node>,
        times: Box<Node>,
        is_counted: bool,
    },
    /// The position in the innermost repetition.
    Serial,
    /// A number that rises through the episode.
    Next,
    /// A number that `next` has given.
    Earlier,
}

pub struct Row {
    pub weight: u32,
    pub may_be_damaged: bool,
    pub template: Node,
}

#[derive(Default)]
pub struct Grammar {
    pub rows: Vec<Row>,
    pub rules: Vec<Option<Node>>,
    pub names: HashMap<String, Rule>,
}

impl Grammar {
    /// A later definition replaces an earlier one. Panics on a mistake in the text.
    pub fn parse(text: &str) -> Self {
        let mut grammar = Self::default();
        for (name, node) in [("serial", Node::Serial), ("next", Node::Next), ("earlier", Node::Earlier)] {
            grammar.define(name, node);
        }
        let unfolded = text.replace("\n ", " ");
        for line in unfolded.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
            grammar.add(line).unwrap_or_else(|| panic!("a grammar has a mistake in: {line}"));
        }
        for (name, &rule) in &grammar.names {
            assert!(grammar.rules[rule].is_some(), "a grammar uses {name} and does not define it");
        }
        grammar
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let (head, body) = line.split_once(' ')?;
        if let Ok(weight) = head.trim_end_matches('!').parse() {
            let template = Parser { grammar: self, rest: body }.whole()?;
            self.rows.push(Row { weight, may_be_damaged: !head.ends_with('!'), template });
        } else {
            let node = Parser { grammar: self, rest: body.strip_prefix('=')? }.whole()?;
            self.define(head, node);
        }
        Some(())
    }

    fn define(&mut self, name: &str, node: Node) {
        let rule = self.rule(name);
        self.rules[rule] = Some(node);
    }

    fn rule(&mut self, name: &str) -> Rule {
        *self.names.entry(name.into()).or_insert_with(|| {
            self.rules.push(None);
            self.rules.len() - 1
        })
    }
}

struct Parser<'a> {
    grammar: &'a mut Grammar,
    rest: &'a str,
}

impl Parser<'_> {
    fn whole(mut self) -> Option<Node> {
        let choices = self.choices()?;
        self.rest.is_empty().then_some(Node::Choice(choices))
    }

    fn choices(&mut self) -> Option<Vec<(u32, Node)>> {
        let mut choices = vec![(self.weight(), self.sequence()?)];
        while self.eat('|') {
            choices.push((self.weight(), self.sequence()?));
        }
        Some(choices)
    }

    fn choices_until(&mut self, bracket: char) -> Option<Vec<(u32, Node)>> {
        self.choices().filter(|_| self.eat(bracket))
    }

    fn weight(&mut self) -> u32 {
        let weighted =
            self.rest.split_once(':').and_then(|(weight, rest)| Some((weight.trim().parse().ok()?, rest)));
        let (weight, rest) = weighted.unwrap_or((1, self.rest));
        self.rest = rest;
        weight
    }

    fn sequence(&mut self) -> Option<Node> {
        let mut nodes = Vec::new();
        while self.rest.trim_start().starts_with(|next| !"|)]>}".contains(next)) {
            let mut parts = vec![self.repetition()?];
            while self.eat('^') {
                parts.push(self.repetition()?);
            }
            nodes.push(if parts.len() == 1 { parts.remove(0) } else { Node::Joined(parts) });
        }
        Some(if nodes.len() == 1 { nodes.remove(0) } else { Node::Sequence(nodes) })
    }

    fn repetition(&mut self) -> Option<Node> {
        let is_counted = self.eat('#');
        let item = self.atom()?;
        if !self.eat('{') {
            return (!is_counted).then_some(item);
        }
        let times = Box::new(Node::Choice(self.choices_until('}')?));
        Some(Node::Repeat { item: Box::new(item), times, is_counted })
    }

    fn atom(&mut self) -> Option<Node> {
        Some(if self.eat('(') {
            Node::Choice(self.choices_until(')')?)
        } else if self.eat('<') {
            Node::Theme(self.choices_until('>')?)
        } else if self.eat('[') {
            Node::Choice(vec![(2, Node::Choice(self.choices_until(']')?)), (3, Node::Sequence(Vec::new()))])
        } else if self.eat(';') {
            Node::EndOfCommand
        } else if self.eat('\'') {
            let (text, rest) = self.rest.split_once('\'')?;
            self.rest = rest;
            Node::Word(quoting::unescape(text)?)
        } else {
            self.bare_word()?
        })
    }

    fn bare_word(&mut self) -> Option<Node> {
        let length = self.rest.find(|next| " |()[]<>{}^;'".contains(next)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some(match (word.chars().next()?, word.split_once("..")) {
            ('a'..='z', _) => Node::Rule(self.grammar.rule(word)),
            ('&', _) => Node::Recall(self.grammar.rule(&word[1..])),
            (_, Some((least, most))) => Node::Number(least.parse().ok()?..=most.parse().ok()?),
            _ => Node::Word(word.into()),
        })
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).inspect(|rest| self.rest = rest).is_some()
    }
}
