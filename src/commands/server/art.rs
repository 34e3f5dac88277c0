//! `LOLWUT`: the version, under a picture.

use rand::RngExt;

use crate::commands::prelude::*;

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::new("lolwut", -1, lolwut).flags(&[ReadOnly, Fast]).docs(
        "5.0.0",
        "[VERSION version:int]",
        "Draws a picture, and gives the version.",
    )],
};

const COLUMNS: usize = 32;
const ROWS: usize = 10;

/// Cloth, which kermes once dyed. Each thread goes over or under by a pattern that is drawn by lot.
fn lolwut(call: &mut Call) -> Outcome {
    if let [_, word, version, ..] = call.args
        && word.eq_ignore_ascii_case(b"VERSION")
    {
        args::integer(version)?;
    }
    let (pattern, step) = (call.core.rng.random_range(1..u8::MAX), call.core.rng.random_range(1..4));
    let stitch = |row: usize, column: usize| {
        let mirrored = (column % 16).min(15 - column % 16);
        if pattern >> ((mirrored + row * step) % 8) & 1 == 1 { "==" } else { "||" }
    };
    let line = |row| (0..COLUMNS).map(move |column| stitch(row, column)).chain(["\n"]);
    let cloth: String = (0..ROWS).flat_map(line).collect();
    call.reply.verbatim(format!("{cloth}\nKermes {}. Redis ver. {}\n", crate::VERSION, crate::REDIS_VERSION));
    Ok(())
}
