//! Runs the same steps on two servers, and shrinks those on which they differ.

use std::fmt;
use std::time::{Duration, Instant};

use super::check::Check;
use super::generator::{Command, Step};
use super::manner::Manner;
use super::session::Session;
use crate::quoting;
use crate::support::{Program, Reply};

const SHRINKING_TIME: Duration = Duration::from_secs(30);
/// How much of a reply a report shows.
const EXCERPT_BYTES: usize = 400;

pub struct Duel {
    oracle: Session,
    candidate: Session,
}

pub struct Difference {
    steps: Vec<Step>,
    /// The oracle's observations, which end with the one that differs.
    expected: Vec<Reply>,
    /// The candidate's observation, or how it crashed or hung.
    actual: Result<Reply, String>,
}

impl Duel {
    pub fn start(oracle: Program, candidate: Program) -> Self {
        Self { oracle: Session::start(oracle), candidate: Session::start(candidate) }
    }

    pub fn set_manner(&mut self, manner: Manner) {
        (self.oracle.manner, self.candidate.manner) = (manner, manner);
    }

    /// Compares the replies to the steps that `is_wanted`, then the data that they leave.
    pub fn play(&mut self, mut steps: Vec<Step>, is_wanted: impl Fn(&Step) -> bool) -> Option<Difference> {
        steps.retain(&is_wanted);
        let difference = self.replay(&steps).or_else(|| {
            let played = steps.len();
            steps.extend(self.oracle.inspection().into_iter().map(Step::from).filter(is_wanted));
            // On a difference, a run from the start gives the whole dialogue.
            let late = self.compare(&steps[played..])?;
            self.replay(&steps).or(Some(late))
        })?;
        Some(self.shrink(difference))
    }

    fn replay(&mut self, steps: &[Step]) -> Option<Difference> {
        self.oracle.reset();
        self.candidate.reset();
        self.compare(steps)
    }

    /// The first difference, with the steps that lead up to it.
    fn compare(&mut self, steps: &[Step]) -> Option<Difference> {
        let commands = commands_of(steps);
        let mut expected = self.oracle.run(&commands).unwrap_or_else(|failure| {
            let lines: Vec<_> = commands.iter().map(|command| quoting::join(command)).collect();
            panic!("the oracle failed: {failure}\nduring:\n{}", lines.join("\n"))
        });
        let (index, actual) = match self.candidate.run(&commands) {
            // A crash takes the pipeline's earlier replies with it, so only shrinking finds its cause.
            Err(failure) => (commands.len() - 1, Err(failure)),
            Ok(mut actual) => {
                let differs =
                    |&index: &usize| !Check::of(commands[index]).agrees(&expected[index], &actual[index]);
                let index = (0..commands.len()).find(differs)?;
                (index, Ok(actual.swap_remove(index)))
            }
        };
        expected.truncate(index + 1);
        let mut seen = 0;
        let starts_in_time = |step: &&Step| {
            seen += step.commands.len();
            seen - step.commands.len() <= index
        };
        Some(Difference {
            steps: steps.iter().take_while(starts_in_time).cloned().collect(),
            expected,
            actual,
        })
    }

    fn shrink(&mut self, mut smallest: Difference) -> Difference {
        let deadline = Instant::now() + SHRINKING_TIME;
        let mut attempt = |smallest: &mut Difference, steps: Vec<Step>| {
            let found =
                (Instant::now() < deadline && !steps.is_empty()).then(|| self.replay(&steps)).flatten();
            found.filter(|found| found.is_like(smallest)).map(|found| *smallest = found).is_some()
        };
        loop {
            let size = smallest.size();
            drop_steps(&mut smallest, &mut attempt);
            drop_arguments(&mut smallest, &mut attempt);
            if smallest.size() == size {
                return smallest;
            }
        }
    }
}

/// Tries without each run of steps, from halves down to single ones.
fn drop_steps(smallest: &mut Difference, attempt: &mut impl FnMut(&mut Difference, Vec<Step>) -> bool) {
    for run in halvings(smallest.steps.len()) {
        let mut start = 0;
        while start < smallest.steps.len() {
            let mut steps = smallest.steps.clone();
            steps.drain(start..steps.len().min(start + run));
            if !attempt(smallest, steps) {
                start += run;
            }
        }
    }
}

/// Tries cutting commands short. Dropping from the middle could turn a value into a huge offset.
fn drop_arguments(smallest: &mut Difference, attempt: &mut impl FnMut(&mut Difference, Vec<Step>) -> bool) {
    for index in 0..smallest.steps.len() {
        let Some(step) = smallest.steps.get(index).filter(|step| step.may_be_damaged) else { continue };
        // Multiples of six keep pairs and triples whole.
        for cut in halvings(step.commands[0].len() / 6).map(|sixes| 6 * sixes).chain([3, 2, 1]) {
            let mut steps = smallest.steps.clone();
            if let Some(command) = steps.get_mut(index).map(|step| &mut step.commands[0])
                && cut < command.len()
            {
                command.truncate(command.len() - cut);
                attempt(smallest, steps);
            }
        }
    }
}

fn halvings(size: usize) -> impl Iterator<Item = usize> {
    (0..size.max(1).ilog2() + 1).rev().map(|power| 1 << power)
}

fn commands_of(steps: &[Step]) -> Vec<&Command> {
    steps.iter().flat_map(|step| &step.commands).collect()
}

impl Difference {
    /// The name of the command whose reply differs.
    pub fn culprit(&self) -> Vec<u8> {
        commands_of(&self.steps)[self.expected.len() - 1][0].to_ascii_uppercase()
    }

    fn is_like(&self, other: &Self) -> bool {
        match (&self.actual, &other.actual) {
            (Ok(_), Ok(_)) => self.culprit() == other.culprit(),
            (one, other) => one.is_err() && other.is_err(),
        }
    }

    fn size(&self) -> usize {
        commands_of(&self.steps).iter().map(|command| command.len()).sum()
    }
}

/// A transcript with the oracle's replies, and then the candidate's last.
impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let last = self.expected.len() - 1;
        let shared = self.actual.as_ref().map_or(0, |actual| {
            actual.raw.iter().zip(&self.expected[last].raw).take_while(|(one, other)| one == other).count()
        });
        for (index, (command, reply)) in commands_of(&self.steps).iter().zip(&self.expected).enumerate() {
            let focus = if index == last { shared } else { 0 };
            writeln!(formatter, "> {}\n< {}", quoting::join(command), excerpt(reply, focus))?;
        }
        match &self.actual {
            Ok(actual) => {
                writeln!(formatter, "but the server under test gives\n< {}", excerpt(actual, shared))
            }
            Err(failure) => writeln!(formatter, "but the server under test fails: {failure}"),
        }
    }
}

/// The part of `reply` around the byte at `focus`.
fn excerpt(reply: &Reply, focus: usize) -> String {
    let start = if focus < EXCERPT_BYTES { 0 } else { focus - EXCERPT_BYTES / 2 };
    let end = reply.raw.len().min(focus + EXCERPT_BYTES);
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    let part = Reply { raw: reply.raw[start..end].into() };
    format!("{}{part}{}", ellipsis(start > 0), ellipsis(end < reply.raw.len()))
}
