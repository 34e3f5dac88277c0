//! Random command sequences from a family's grammar. It needs no server, so any test can use it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::{fs, mem, ptr};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::grammar::{Grammar, Node, Row, Rule};

const FAMILIES: &str = "tests/integration/differential/families";
/// Where `next` starts, so that its numbers all have four digits.
const FIRST_NUMBER: i64 = 1000;

pub type Command = Vec<Vec<u8>>;

pub fn words(words: &[&[u8]]) -> Command {
    words.iter().map(|word| word.to_vec()).collect()
}

/// Commands that make sense only together, such as a push and the blocking pop that it feeds.
#[derive(Clone)]
pub struct Step {
    pub commands: Vec<Command>,
    /// Whether it is one command that stays safe and deterministic when its arguments are damaged.
    pub may_be_damaged: bool,
}

/// The names of the grammars.
pub fn families() -> Vec<String> {
    let files = fs::read_dir(FAMILIES).expect("tests run at the top of the crate");
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.ok()?.file_name().to_str()?.strip_suffix(".txt")?.to_owned()))
        .filter(|name| name != "common")
        .collect();
    names.sort();
    names
}

/// Endless episodes, each for an empty server with default settings. An episode may start with
/// `HELLO 3` and `CONFIG SET`, and may `SELECT`. Its blocking commands have short time-outs, and rarely wait.
pub fn episodes(family: &str, seed: u64) -> impl Iterator<Item = Vec<Step>> + use<> {
    let read = |name| fs::read_to_string(Path::new(FAMILIES).join(format!("{name}.txt"))).expect("a grammar");
    let grammar = Grammar::parse(&(read("common") + &read(family)));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    std::iter::repeat_with(move || Episode::new(&grammar, &mut random).steps())
}

#[derive(Clone)]
enum Token<'a> {
    Word(Cow<'a, [u8]>),
    EndOfCommand,
}

struct Episode<'a> {
    grammar: &'a Grammar,
    random: &'a mut Xoshiro256PlusPlus,
    tokens: Vec<Token<'a>>,
    /// What each rule gave last.
    memory: Vec<Vec<Token<'a>>>,
    themes: HashMap<*const Node, &'a Node>,
    serial: i64,
    last_number: i64,
}

impl<'a> Episode<'a> {
    fn new(grammar: &'a Grammar, random: &'a mut Xoshiro256PlusPlus) -> Self {
        let memory = vec![Vec::new(); grammar.rules.len()];
        let themes = HashMap::new();
        Self { grammar, random, tokens: Vec::new(), memory, themes, serial: 0, last_number: FIRST_NUMBER }
    }

    fn steps(mut self) -> Vec<Step> {
        let mut steps = Vec::new();
        for (name, chance) in [("protocol", 1.0), ("thresholds", 0.5), ("other_type", 1.0), ("opening", 1.0)]
        {
            if self.random.random_bool(chance) {
                self.expand_rule(self.grammar.names[name]);
                steps.extend(self.take_commands().into_iter().map(Step::from));
            }
        }
        let rows = self.mix_of_rows();
        for _ in 0..self.random.random_range(50..600) {
            let row = *self.choose(&rows);
            steps.push(self.step(row));
        }
        steps
    }

    /// Dropping some rows and favouring others reaches states that an even mix keeps undoing,
    /// such as a long list. The heaviest rows, which create the data, always stay.
    fn mix_of_rows(&mut self) -> Vec<(u32, &'a Row)> {
        let grammar = self.grammar;
        let mut weight =
            |row: &Row| row.weight * [0, 1, 1, 3][self.random.random_range(usize::from(row.weight >= 10)..4)];
        grammar.rows.iter().map(|row| (weight(row), row)).collect()
    }

    fn step(&mut self, row: &'a Row) -> Step {
        self.expand(&row.template);
        let mut commands = self.take_commands();
        let may_be_damaged = row.may_be_damaged && commands.len() == 1;
        if may_be_damaged && self.random.random_ratio(1, 20) {
            self.damage(&mut commands[0]);
        }
        Step { commands, may_be_damaged }
    }

    /// None of these makes a new number, so none makes a deadline near or an offset huge.
    fn damage(&mut self, command: &mut Command) {
        let position = self.random.random_range(1..=command.len());
        let junk = if self.random.random() { b"junk".to_vec() } else { Vec::new() };
        match self.random.random_range(0..4) {
            0 => command.truncate(position),
            1 => command.extend_from_within(position..),
            2 => command.iter_mut().for_each(|word| word.make_ascii_lowercase()),
            _ if position == command.len() => command.push(junk),
            _ => command[position] = junk,
        }
    }

    fn take_commands(&mut self) -> Vec<Command> {
        let tokens = mem::take(&mut self.tokens);
        let commands =
            tokens.split(|token| matches!(token, Token::EndOfCommand)).filter(|words| !words.is_empty());
        commands.map(|words| words.iter().map(|word| word.bytes().to_vec()).collect()).collect()
    }

    fn expand(&mut self, node: &'a Node) {
        match node {
            Node::Word(word) => self.tokens.push(Token::Word(word.into())),
            Node::EndOfCommand => self.tokens.push(Token::EndOfCommand),
            Node::Recall(rule) if !self.memory[*rule].is_empty() => {
                self.tokens.extend_from_slice(&self.memory[*rule])
            }
            Node::Rule(rule) | Node::Recall(rule) => self.expand_rule(*rule),
            Node::Sequence(nodes) => nodes.iter().for_each(|node| self.expand(node)),
            Node::Joined(parts) => {
                let word = self.word_of(parts);
                self.tokens.push(Token::Word(word.into()));
            }
            Node::Choice(choices) => {
                let chosen = self.choose(choices);
                self.expand(chosen);
            }
            Node::Theme(choices) => {
                let chosen = self.choose(choices);
                let theme = *self.themes.entry(ptr::from_ref(node)).or_insert(chosen);
                self.expand(theme);
            }
            Node::Repeat { item, times, is_counted } => self.repeat(item, times, *is_counted),
            Node::Number(range) => self.push_one_of(*range.start(), *range.end()),
            Node::Serial => self.push_number(self.serial),
            Node::Next => {
                self.last_number += 1;
                self.push_number(self.last_number);
            }
            Node::Earlier => {
                let reach = *self.choose(&[(2, 5), (2, 30), (1, 1000)]);
                self.push_one_of(FIRST_NUMBER.max(self.last_number - reach), self.last_number);
            }
        }
    }

    fn expand_rule(&mut self, rule: Rule) {
        let start = self.tokens.len();
        self.expand(self.grammar.rules[rule].as_ref().expect("parsing checks that each rule is defined"));
        self.tokens[start..].clone_into(&mut self.memory[rule]);
    }

    fn repeat(&mut self, item: &'a Node, times: &'a Node, is_counted: bool) {
        let times = self.word_of(std::slice::from_ref(times));
        let times = String::from_utf8_lossy(&times).parse().expect("a number of repetitions");
        if is_counted {
            self.push_number(times);
        }
        let outer = self.serial;
        for serial in 0..times {
            self.serial = serial;
            self.expand(item);
        }
        self.serial = outer;
    }

    fn word_of(&mut self, parts: &'a [Node]) -> Vec<u8> {
        let start = self.tokens.len();
        parts.iter().for_each(|part| self.expand(part));
        let mut word = Vec::new();
        self.tokens.drain(start..).for_each(|token| word.extend_from_slice(token.bytes()));
        word
    }

    fn push_one_of(&mut self, least: i64, most: i64) {
        let number = self.random.random_range(least..=most);
        self.push_number(number);
    }

    fn push_number(&mut self, number: i64) {
        self.tokens.push(Token::Word(number.to_string().into_bytes().into()));
    }

    fn choose<'c, T>(&mut self, choices: &'c [(u32, T)]) -> &'c T {
        let mut ticket = self.random.random_range(0..choices.iter().map(|(weight, _)| weight).sum::<u32>());
        let holds_ticket =
            |(weight, _): &&(u32, T)| ticket.checked_sub(*weight).inspect(|&left| ticket = left).is_none();
        &choices.iter().find(holds_ticket).expect("the ticket is below the sum of the weights").1
    }
}

impl Token<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Word(word) => word,
            Self::EndOfCommand => b"",
        }
    }
}

impl From<Command> for Step {
    fn from(command: Command) -> Self {
        Self { commands: vec![command], may_be_damaged: false }
    }
}

#[test]
fn a_seed_decides_the_commands() {
    for family in families() {
        let commands = |seed| episodes(&family, seed).take(3).flatten().flat_map(|step| step.commands);
        assert!(commands(1).eq(commands(1)), "{family}");
        assert!(commands(1).ne(commands(2)), "{family}");
    }
}
