//! `LCS`: what two strings have in common.

use crate::collections::subsequence::{Run, common_runs};
use crate::commands::prelude::*;
use crate::value::Str;

pub const FAMILY: Family = Family {
    group: Group::String,
    commands: &[Command::new("lcs", -3, lcs)
        .flags(&[ReadOnly])
        .keys(Keys::range(1, 1, 1, &[RO, Access]))
        .docs(
            "7.0.0",
            "key1:key key2:key [LEN] [IDX] [MINMATCHLEN min-match-len:int] [WITHMATCHLEN]",
            "Finds the longest common subsequence of two strings.",
        )],
};

const NOT_STRINGS: Error = Error::new("ERR The specified keys must contain string values");
const LEN_WITH_IDX: Error = Error::new("ERR If you want both the length and indexes, please just use IDX.");
const TOO_MUCH_WORK: Error =
    Error::new("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");

/// What a cell of the table costs Redis. Ours costs a bit, but the same limit bounds the time.
const BYTES_PER_CELL: usize = 4;

#[derive(Default)]
struct Wanted {
    length: bool,
    runs: bool,
    run_len_min: i64,
    run_lengths: bool,
}

fn lcs(call: &mut Call) -> Outcome {
    let found = call.db.read_all::<Str>(&call.args[1..3]).map_err(|_| NOT_STRINGS)?;
    let [first, second] = [0, 1].map(|index| found[index].map_or(&[][..], |string| string));
    let wanted = Wanted::parse(&call.args[3..])?;
    if (first.len() + 1).saturating_mul(second.len() + 1)
        > call.core.config.string_bytes_max() / BYTES_PER_CELL
    {
        return Err(TOO_MUCH_WORK);
    }
    let mut runs = common_runs(first, second);
    let len: usize = runs.iter().map(|run| run.len).sum();
    if wanted.runs {
        runs.retain(|run| run.len as i64 >= wanted.run_len_min);
        call.reply.map(2);
        call.reply.field("matches").array(runs.len());
        runs.into_iter().for_each(|run| reply_with_run(call.reply, run, &wanted));
        call.reply.field("len").integer(len);
    } else if wanted.length {
        call.reply.integer(len);
    } else {
        let parts: Vec<_> = runs.iter().rev().map(|run| &first[run.starts[0]..][..run.len]).collect();
        call.reply.bulk(parts.concat());
    }
    Ok(())
}

fn reply_with_run(reply: &mut Reply, run: Run, wanted: &Wanted) {
    reply.array(2 + usize::from(wanted.run_lengths));
    for start in run.starts {
        reply.array(2);
        reply.integer(start);
        reply.integer(start + run.len - 1);
    }
    if wanted.run_lengths {
        reply.integer(run.len);
    }
}

impl Wanted {
    fn parse(args: &[&[u8]]) -> Result<Self, Error> {
        let (mut wanted, mut options) = (Self::default(), Options::new(args));
        while let Some(option) = options.keyword() {
            match &*option {
                b"LEN" => wanted.length = true,
                b"IDX" => wanted.runs = true,
                b"MINMATCHLEN" => wanted.run_len_min = args::integer(options.value()?)?,
                b"WITHMATCHLEN" => wanted.run_lengths = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        if wanted.length && wanted.runs { Err(LEN_WITH_IDX) } else { Ok(wanted) }
    }
}
