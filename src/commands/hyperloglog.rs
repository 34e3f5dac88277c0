//! Counting different elements approximately.

use super::prelude::*;
use crate::collections::Vectors;
use crate::value::Str;
use crate::value::hyperloglog::{self, Encoding, Fault, HyperLogLog, Registers, Run};

pub const FAMILY: Family = Family {
    group: Group::HyperLogLog,
    commands: &[
        Command::new("pfadd", -2, pfadd)
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[RW, Insert]))
            .docs("2.8.9", "key [element...]", "Adds elements to a HyperLogLog."),
        Command::new("pfcount", -2, pfcount)
            .flags(&[ReadOnly, MayReplicate])
            .keys(Keys::from(1, &[RW, Access]))
            .docs(
                "2.8.9",
                "key...",
                "Estimates how many different elements some HyperLogLogs have seen between them.",
            ),
        Command::new("pfmerge", -2, pfmerge)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[RW, Access, Insert]))
            .keys(Keys::from(2, &[RO, Access]))
            .docs(
                "2.8.9",
                "destkey:key [sourcekey:key...]",
                "Adds to a HyperLogLog all that others have seen.",
            ),
        Command::new("pfdebug", 3, pfdebug)
            .flags(&[Write, DenyOom, Admin])
            .keys(Keys::at(2, &[RW, Access]))
            .docs("2.8.9", "subcommand key", "Shows or converts the encoding of a HyperLogLog."),
        Command::new("pfselftest", 1, pfselftest).flags(&[Admin]).docs(
            "2.8.9",
            "",
            "Checks the HyperLogLog encodings and their accuracy on random data.",
        ),
    ],
};

const PFADD: Event = Event::new(Class::String, "pfadd");
/// No event is published, but the bytes of the string have changed.
const COUNT_KEPT: Event = Event::SILENT.modifying(true);

const NOT_HYPERLOGLOG: Error = Error::new("WRONGTYPE Key is not a valid HyperLogLog string value.");
const CORRUPT: Error = Error::new("INVALIDOBJ Corrupted HLL object detected");
const NO_SUCH_KEY: Error = Error::new("ERR The specified key does not exist");
const NOT_SPARSE: Error = Error::new("ERR HLL encoding is not sparse");
const NOT_ON_OR_OFF: Error = Error::new("ERR Argument must be ON or OFF");

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NotHyperLogLog => NOT_HYPERLOGLOG,
            Fault::Corrupt => CORRUPT,
        }
    }
}

#[inline]
fn open_or_create(string: &mut Str, is_new: bool) -> Result<&mut HyperLogLog, Fault> {
    if is_new { Ok(HyperLogLog::create(string)) } else { HyperLogLog::open_mut(string) }
}

fn pfadd(call: &mut Call) -> Outcome {
    let mut string = call.db.write_or_create::<Str>(call.key(1))?;
    let is_new = string.is_new();
    let changes = string.change(PFADD, |string| {
        let raised =
            open_or_create(string, is_new)?.add(&call.args[2..], call.core.config.hll_sparse_max_bytes);
        raised.map(|raised| raised + usize::from(is_new))
    })?;
    call.reply.flag(changes > 0);
    Ok(())
}

fn pfcount(call: &mut Call) -> Outcome {
    let count = if call.args.len() == 2 { count_one(call)? } else { count_union(call)? };
    call.reply.integer(count);
    Ok(())
}

fn count_one(call: &mut Call) -> Result<u64, Error> {
    let (key, vectors) = (call.key(1), call.services.hyperloglog_vectors);
    let Some(string) = call.db.read::<Str>(key)? else { return Ok(0) };
    if let Some(count) = HyperLogLog::open(string)?.known_count() {
        return Ok(count);
    }
    let ((), count) = call.db.write_or_create::<Str>(key)?.change(COUNT_KEPT, |string| {
        HyperLogLog::open_mut(string)?.recount(vectors).map(|count| ((), count))
    })?;
    Ok(count)
}

/// Kept apart so that counting one key does not set up the registers' stack space.
#[inline(never)]
fn count_union(call: &mut Call) -> Result<u64, Error> {
    let mut union = Registers::ZERO;
    unite(call, &mut union)?;
    Ok(union.count(call.services.hyperloglog_vectors))
}

/// Merges every key of the command into `union`, and says whether all were sparse.
fn unite(call: &mut Call, union: &mut Registers) -> Result<Encoding, Error> {
    let mut encoding = Encoding::Sparse;
    for key in call.keys_from(1) {
        if let Some(sketch) = call.db.read(key)?.map(HyperLogLog::open).transpose()? {
            sketch.merge_into(union, call.services.hyperloglog_vectors)?;
            if sketch.encoding() == Encoding::Dense {
                encoding = Encoding::Dense;
            }
        }
    }
    Ok(encoding)
}

fn pfmerge(call: &mut Call) -> Outcome {
    let mut union = Registers::ZERO;
    let encoding = unite(call, &mut union)?;
    let (bytes_max, vectors) = (call.core.config.hll_sparse_max_bytes, call.services.hyperloglog_vectors);
    let mut string = call.db.write_or_create::<Str>(call.key(1))?;
    let is_new = string.is_new();
    string.change(PFADD, |string| {
        open_or_create(string, is_new).map(|sketch| sketch.set_to_union(&union, encoding, bytes_max, vectors))
    })?;
    call.reply.ok();
    Ok(())
}

fn pfdebug(call: &mut Call) -> Outcome {
    let (subcommand, vectors) = (Keyword::new(call.args[1]), call.services.hyperloglog_vectors);
    if &*subcommand == b"SIMD" {
        return switch_vectors(call);
    }
    let mut string = call.db.write::<Str>(call.key(2))?.ok_or(NO_SUCH_KEY)?;
    let sketch = HyperLogLog::open(&string)?;
    let make_dense = |string: &mut Str| HyperLogLog::open_mut(string)?.make_dense(vectors);
    match &*subcommand {
        b"ENCODING" => {
            call.reply.status(if sketch.encoding() == Encoding::Dense { "dense" } else { "sparse" })
        }
        b"DECODE" => {
            call.reply.bulk(sketch.runs().ok_or(NOT_SPARSE)?.map(describe).collect::<String>().trim_end())
        }
        b"TODENSE" => call.reply.flag(string.change(Event::SILENT, make_dense)?),
        b"GETREG" => {
            let registers = sketch.registers(vectors)?;
            string.change(Event::SILENT, make_dense)?;
            call.reply.array(registers.ranks().len());
            registers.ranks().iter().for_each(|&rank| call.reply.integer(rank));
        }
        _ => return Err(Error::quoting("ERR Unknown PFDEBUG subcommand '", subcommand.given, "'")),
    }
    Ok(())
}

fn describe(run: Run) -> String {
    match run {
        Run { rank: 0, len, size: 1 } => format!("z:{len} "),
        Run { rank: 0, len, .. } => format!("Z:{len} "),
        Run { rank, len, .. } => format!("v:{rank},{len} "),
    }
}

fn switch_vectors(call: &mut Call) -> Outcome {
    let (vectors, status) = match &*Keyword::new(call.args[2]) {
        b"ON" => (Vectors::Widest, "enabled"),
        b"OFF" => (Vectors::Baseline, "disabled"),
        _ => return Err(NOT_ON_OR_OFF),
    };
    call.services.hyperloglog_vectors = vectors;
    call.reply.status(status);
    Ok(())
}

fn pfselftest(call: &mut Call) -> Outcome {
    let (bytes_max, vectors) = (call.core.config.hll_sparse_max_bytes, call.services.hyperloglog_vectors);
    hyperloglog::self_test(&mut call.core.rng, bytes_max, vectors)
        .map_err(|fault| format!("ERR TESTFAILED {fault}"))?;
    call.reply.ok();
    Ok(())
}
