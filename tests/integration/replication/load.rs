//! Random writes of every type, plain, in transactions and in scripts, some with deadlines that pass.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::differential::generator::{self, Command, words};

/// Lua passes no more arguments than about this.
const SCRIPT_ARGS_MAX: usize = 7000;

pub struct Load {
    rng: SmallRng,
    families: Vec<Box<dyn Iterator<Item = Command>>>,
}

impl Load {
    pub fn new(seed: u64) -> Self {
        let commands = |family: &String| -> Box<dyn Iterator<Item = Command>> {
            // Each family has keys of its own, or most of its commands would meet the wrong type.
            let prefix = family.clone().into_bytes();
            let own = move |word: Vec<u8>| {
                if matches!(word[..], [b'k', b'0'..=b'2']) { [&prefix[..], &word].concat() } else { word }
            };
            let commands = generator::episodes(family, seed).flatten().flat_map(|step| step.commands);
            // Settings are not replicated, and some decide what a value's bytes are.
            let commands = commands.filter(|command| !is_one_of(command, "HELLO CONFIG"));
            Box::new(commands.map(move |command| command.into_iter().map(&own).collect()))
        };
        Self {
            rng: SmallRng::seed_from_u64(seed),
            families: generator::families().iter().map(commands).collect(),
        }
    }

    /// A few requests, made of commands that `is_wanted`. None of them blocks.
    pub fn next(&mut self, is_wanted: &mut dyn FnMut(&Command) -> bool) -> Vec<Command> {
        let family = self.rng.random_range(0..self.families.len());
        let mut commands: Vec<_> = self.families[family].by_ref().take(self.rng.random_range(1..6)).collect();
        commands.push(self.brief_write());
        commands.retain(is_wanted);
        let may_block = |command: &Command| {
            is_one_of(command, "XREAD XREADGROUP") || command[0][0].eq_ignore_ascii_case(&b'B')
        };
        match self.rng.random_range(0..3) {
            0 if !commands.iter().any(may_block) => commands,
            1 if commands.iter().all(|command| command.len() <= SCRIPT_ARGS_MAX) => {
                let script = words(&[
                    b"EVAL",
                    b"redis.call('INCR', 'scripts') return redis.pcall(unpack(ARGV))",
                    b"0",
                ]);
                commands.into_iter().map(|command| [script.clone(), command].concat()).collect()
            }
            _ => [vec![words(&[b"MULTI"])], commands, vec![words(&[b"EXEC"])]].concat(),
        }
    }

    fn brief_write(&mut self) -> Command {
        let lines = [
            "SET brief:{n} 1 PX {ms}",
            "INCR brief:{n}",
            "RPUSH brief:list {n}",
            "PEXPIRE brief:list {ms}",
            "HINCRBY brief:hash {n} 1",
            "HPEXPIRE brief:hash {ms} FIELDS 1 {n}",
        ];
        let (number, millis) =
            (self.rng.random_range(0..4).to_string(), self.rng.random_range(1..20).to_string());
        let line = lines.choose(&mut self.rng).unwrap().replace("{n}", &number).replace("{ms}", &millis);
        line.split(' ').map(Vec::from).collect()
    }
}

pub fn is_one_of(command: &Command, names: &str) -> bool {
    names.split(' ').any(|name| command[0].eq_ignore_ascii_case(name.as_bytes()))
}

pub fn mentions(command: &Command, words: &str) -> bool {
    words.split(' ').any(|word| command.iter().any(|arg| arg.eq_ignore_ascii_case(word.as_bytes())))
}
