//! Sends the same random commands to Kermes and to a real Redis, and reports where they differ.
//!
//! `grammar` reads the files in families/, `generator` expands one into episodes, a `session` runs an
//! episode on one server, `check` says what must be equal, and a `duel` compares and shrinks.

mod check;
mod contents;
mod coverage;
mod duel;
mod exchange;
pub mod generator;
mod grammar;
mod manner;
mod session;

use std::env;

pub use self::contents::{inspection, lasting};
use self::duel::Duel;
use self::generator::Step;
use self::manner::Manner;
use crate::support::Program;

const DIFFERENCES_PER_FAMILY_MAX: usize = 8;

#[test]
#[ignore = "needs REDIS_SERVER"]
fn kermes_answers_as_redis_does() {
    let filter = env::var("DIFFERENTIAL_FAMILY").unwrap_or_default();
    let seed = number("DIFFERENTIAL_SEED").unwrap_or(0);
    let commands = number("DIFFERENTIAL_COMMANDS").unwrap_or(300_000) as usize;
    let mut families = generator::families();
    families.retain(|family| family.starts_with(&filter));
    assert!(!families.is_empty(), "the families are {:?}", generator::families());

    let mut duel = Duel::start(Program::redis(), Program::kermes());
    let wanted = env::var("DIFFERENTIAL_MANNER").unwrap_or_default();
    let manners: Vec<_> =
        Manner::ALL.into_iter().filter(|manner| format!("{manner:?}").starts_with(&wanted)).collect();
    assert!(!manners.is_empty(), "the manners are {:?}", Manner::ALL);
    let (share, mut differences) = (commands.div_ceil(families.len() * manners.len()), 0);
    for manner in manners {
        println!("## {manner:?}");
        duel.set_manner(manner);
        let seed = seed.wrapping_mul(4) + manner as u64;
        differences +=
            families.iter().map(|family| run_family(&mut duel, family, seed, share)).sum::<usize>();
    }
    assert!(differences == 0, "{differences} differences with DIFFERENTIAL_SEED={seed}");
}

/// Prints each difference and returns their number.
fn run_family(duel: &mut Duel, family: &str, seed: u64, commands: usize) -> usize {
    // A command that has differed is left out from then on, so that it cannot hide the next.
    let mut culprits: Vec<Vec<u8>> = Vec::new();
    let mut generated = 0;
    for episode in generator::episodes(family, seed) {
        if generated >= commands || culprits.len() == DIFFERENCES_PER_FAMILY_MAX {
            break;
        }
        generated += episode.iter().map(|step| step.commands.len()).sum::<usize>();
        let is_culprit = |name: &[u8]| culprits.iter().any(|culprit| culprit.eq_ignore_ascii_case(name));
        let is_wanted = |step: &Step| !step.commands.iter().any(|command| is_culprit(&command[0]));
        if let Some(difference) = duel.play(episode, is_wanted) {
            let culprit = difference.culprit();
            println!("# {family}: {} differs\n{difference}", culprit.escape_ascii());
            culprits.push(culprit);
        }
    }
    println!("{family}: {generated} commands, {} differences", culprits.len());
    culprits.len()
}

pub fn number(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} is {text:?}, which is not a number")))
}
