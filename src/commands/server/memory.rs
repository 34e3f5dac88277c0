//! `MEMORY`, and the memory section of `INFO`.

use super::info::Report;
use crate::commands::prelude::*;
use crate::commands::support::{help, tips};
use crate::engine::Modes;
use crate::sys;

const PER_SHARD: &[&str] = &[tips::VARYING_OUTPUT, tips::ALL_SHARDS, tips::SPECIAL_RESPONSE];

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::container("memory").subcommands(SUBCOMMANDS).docs(
        "4.0.0",
        "",
        "Reports on the use of memory.",
    )],
};

const SUBCOMMANDS: &[Command] = &[
    Command::new("usage", -3, usage).flags(&[ReadOnly]).keys(Keys::at(2, &[RO])).docs(
        "4.0.0",
        "key [SAMPLES count:int]",
        "Estimates the bytes that a key and its value take.",
    ),
    Command::new("stats", 2, stats).tips(PER_SHARD).docs(
        "4.0.0",
        "",
        "Tells what the server's memory is used for.",
    ),
    Command::new("doctor", 2, doctor).tips(PER_SHARD).docs(
        "4.0.0",
        "",
        "Names any trouble with memory, and its remedy.",
    ),
    Command::new("malloc-stats", 2, malloc_stats).tips(PER_SHARD).docs(
        "4.0.0",
        "",
        "Returns the allocator's own report.",
    ),
    Command::new("purge", 2, purge).tips(&[tips::ALL_SHARDS, tips::ALL_SUCCEEDED]).docs(
        "4.0.0",
        "",
        "Gives free pages back to the system now.",
    ),
    help::command("4.0.0"),
];

const NOT_MEASURED: Error =
    Error::new("ERR memory is not measured, because the program has its own allocator");
const NO_SUCH_FIGURE: Error = Error::new("ERR only jemalloc's statistics and its page size can be read");
/// Smaller amounts are not worth an operator's attention.
const NOTABLE_BYTES: usize = 10 << 20;

fn usage(call: &mut Call) -> Outcome {
    let (mut samples, mut options) = (5, Options::new(&call.args[3..]));
    while let Some(option) = options.keyword() {
        if &*option != b"SAMPLES" {
            return Err(Error::SYNTAX);
        }
        samples = args::zero_as_unlimited(
            usize::try_from(args::integer(options.value()?)?).map_err(|_| Error::SYNTAX)?,
        );
    }
    match call.db.peek(call.key(2)) {
        Some(entry) => call.reply.integer(entry.memory_bytes(samples)),
        None => call.reply.null(),
    }
    Ok(())
}

struct Figures {
    used: usize,
    peak: usize,
    /// What is not keys and values: the tables that hold them, buffers, and the empty server.
    overhead: usize,
    heap: sys::HeapUsage,
    resident: usize,
}

impl Figures {
    fn measure(call: &Call) -> Option<Self> {
        let (used, memory, heap) = (sys::allocated_bytes(), &call.core.memory, sys::heap_usage()?);
        let tables: usize = call.db.databases().map(|(_, database)| database.keys().table_bytes()).sum();
        let buffers = clients_bytes(call) + call.core.exempt_bytes();
        let overhead = (memory.startup_bytes + tables + buffers).min(used);
        Some(Self {
            used,
            peak: memory.peak_bytes.max(used),
            overhead,
            heap,
            resident: sys::resident_bytes().unwrap_or(heap.resident),
        })
    }
}

fn clients_bytes(call: &Call) -> usize {
    let normal = call.core.clients.iter().filter(|(_, client)| !client.modes().contains(Modes::REPLICA));
    normal.map(|(id, _)| call.core.footprint_of(id, call.host)).sum()
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn stats(call: &mut Call) -> Outcome {
    let Figures { used, peak, overhead, heap, resident } = Figures::measure(call).ok_or(NOT_MEASURED)?;
    let databases: Vec<_> = call.db.databases().filter(|(_, database)| !database.keys().is_empty()).collect();
    let (keys, startup) = (call.db.key_count(), call.core.memory.startup_bytes);
    let counts = [
        ("peak.allocated", peak),
        ("total.allocated", used),
        ("startup.allocated", startup),
        ("aof.buffer", call.core.memory.log_bytes + call.core.stream.buffered_bytes()),
        ("clients.normal", clients_bytes(call)),
        ("overhead.total", overhead),
        ("keys.count", keys),
        ("keys.bytes-per-key", used.saturating_sub(startup).checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", used - overhead),
        ("allocator.allocated", heap.allocated),
        ("allocator.active", heap.active),
        ("allocator.resident", heap.resident),
        ("allocator-fragmentation.bytes", heap.wasted()),
        ("fragmentation.bytes", resident.saturating_sub(used)),
    ];
    let ratios = [
        ("dataset.percentage", 100.0 * ratio(used - overhead, used.saturating_sub(startup))),
        ("peak.percentage", 100.0 * ratio(used, peak)),
        ("allocator-fragmentation.ratio", ratio(heap.active, heap.allocated)),
        ("fragmentation", ratio(resident, used)),
    ];
    call.reply.map(counts.len() + ratios.len() + databases.len());
    counts.into_iter().for_each(|(name, count)| call.reply.field(name).integer(count));
    ratios.into_iter().for_each(|(name, ratio)| call.reply.field(name).double(ratio));
    for (index, database) in databases {
        call.reply.field(&format!("db.{}", index.number())).map(1);
        call.reply.field("overhead.hashtable.main").integer(database.keys().table_bytes());
    }
    Ok(())
}

fn doctor(call: &mut Call) -> Outcome {
    let Figures { used, heap, resident, .. } = Figures::measure(call).ok_or(NOT_MEASURED)?;
    let excess = |larger: usize, smaller: usize| {
        Some(larger.saturating_sub(smaller)).filter(|&bytes| bytes > NOTABLE_BYTES.max(smaller / 10))
    };
    let limit = call.core.config.maxmemory;
    let findings = [
        excess(heap.active, heap.allocated).map(|bytes| {
            format!("{bytes} bytes are free but lie between live blocks. 'activedefrag yes' packs them.")
        }),
        excess(resident, heap.active).map(|bytes| {
            format!("{bytes} bytes are resident but hold nothing. MEMORY PURGE gives them back now.")
        }),
        (limit > 0 && used > limit).then(|| format!("{used} bytes are in use, which is over maxmemory.")),
    ];
    let findings: Vec<_> = findings.into_iter().flatten().collect();
    call.reply.verbatim(if findings.is_empty() {
        "Memory looks healthy.".into()
    } else {
        findings.join("\n")
    });
    Ok(())
}

fn malloc_stats(call: &mut Call) -> Outcome {
    sys::heap_usage().ok_or(NOT_MEASURED)?;
    call.reply.verbatim(sys::heap_report());
    Ok(())
}

fn purge(call: &mut Call) -> Outcome {
    sys::purge_heap();
    call.reply.ok();
    Ok(())
}

/// `DEBUG MALLCTL`.
pub fn allocator_figure(call: &mut Call) -> Outcome {
    call.reply.integer(sys::allocator_figure(call.args[2]).ok_or(NO_SUCH_FIGURE)?);
    Ok(())
}

pub fn report(call: &Call, report: &mut Report) {
    if let Some(Figures { used, peak, overhead, heap, resident }) = Figures::measure(call) {
        report.size("used_memory", used);
        report.size("used_memory_rss", resident);
        report.size("used_memory_peak", peak);
        report.field("used_memory_peak_time", call.core.memory.peak_time.0 / 1000);
        report.field("used_memory_peak_perc", format_args!("{:.2}%", 100.0 * ratio(used, peak)));
        report.field("used_memory_overhead", overhead);
        report.field("used_memory_startup", call.core.memory.startup_bytes);
        report.field("used_memory_dataset", used - overhead);
        report.field("allocator_allocated", heap.allocated);
        report.field("allocator_active", heap.active);
        report.field("allocator_resident", heap.resident);
        report.field("allocator_frag_ratio", format_args!("{:.2}", ratio(heap.active, heap.allocated)));
        report.field("allocator_frag_bytes", heap.wasted());
        report.field("allocator_rss_ratio", format_args!("{:.2}", ratio(heap.resident, heap.active)));
        report.field("allocator_rss_bytes", heap.resident.saturating_sub(heap.active));
        report.field("mem_fragmentation_ratio", format_args!("{:.2}", ratio(resident, used)));
        report.field("mem_fragmentation_bytes", resident.cast_signed() - used.cast_signed());
        report.field("mem_not_counted_for_evict", call.core.exempt_bytes());
        report.field("mem_allocator", "jemalloc");
    }
    report.field("mem_clients_normal", clients_bytes(call));
    crate::commands::replication::report::memory(call, report);
    report.size("total_system_memory", sys::system_memory_bytes());
    let (scripts, libraries) = (&call.services.scripting.scripts, &call.services.scripting.libraries);
    let (script_bytes, function_bytes) =
        (scripts.interpreter.heap_bytes(), libraries.interpreter.heap_bytes());
    report.size("used_memory_lua", script_bytes);
    report.field("used_memory_vm_eval", script_bytes);
    report.field("number_of_cached_scripts", scripts.count());
    report.field("number_of_functions", libraries.function_count());
    report.field("number_of_libraries", libraries.count());
    report.field("used_memory_vm_functions", function_bytes);
    report.size("used_memory_vm_total", script_bytes + function_bytes);
    report.size("maxmemory", call.core.config.maxmemory);
    report.field("maxmemory_policy", call.core.config.maxmemory_policy);
    report.field("active_defrag_running", call.core.defrag.share_percent(&call.core.config));
    report.field("lazyfree_pending_objects", call.db.disposal.pending());
    report.field("lazyfreed_objects", call.db.disposal.freed());
}
