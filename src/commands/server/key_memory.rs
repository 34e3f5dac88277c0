//! `key-memory-histograms`: how much memory the collections take, in powers of two.
//!
//! Writes keep no such figure. `INFO` starts a survey of the keys and takes its first step, which is all
//! that a small keyspace needs. Chores take the rest, and meanwhile `INFO` shows the last whole survey.

use std::collections::BTreeMap;

use crate::collections::dict::Cursor;
use crate::commands::Services;
use crate::engine::Context;
use crate::sys::UnixMillis;
use crate::value::{Entry, Kind};

const KEYS_PER_TIME_CHECK: usize = 128;
/// As many elements as `MEMORY USAGE` looks at.
const SAMPLES: usize = 5;

/// Counts by database number, kind, and the least size of a class.
type Histograms = BTreeMap<(usize, usize, u64), u64>;

#[derive(Default)]
pub struct KeyMemory {
    last: Histograms,
    survey: Option<Survey>,
}

struct Survey {
    so_far: Histograms,
    database: usize,
    cursor: Cursor,
}

impl KeyMemory {
    pub fn histogram(&self, database: usize, kind: Kind) -> impl Iterator<Item = (u64, u64)> {
        let class = |size| (database, kind as usize, size);
        self.last.range(class(0)..=class(u64::MAX)).map(|(&(.., size), &count)| (size, count))
    }
}

pub fn start_survey(context: &mut Context<Services>) {
    let new = || Survey { so_far: Histograms::new(), database: 0, cursor: Cursor::START };
    context.services.key_memory.survey.get_or_insert_with(new);
    survey(context);
}

/// Takes a step if a survey is under way. Returns when to come again.
pub fn survey(context: &mut Context<Services>) -> UnixMillis {
    let Some(Survey { so_far, database, cursor }) = &mut context.services.key_memory.survey else {
        return UnixMillis::NEVER;
    };
    let started = context.core.timer.read();
    let unsurveyed = context.db.databases().skip(*database).filter(|(_, it)| !it.keys().is_empty());
    for (number, keys) in unsurveyed.map(|(index, it)| (index.number(), it.keys())) {
        if std::mem::replace(database, number) != number {
            *cursor = Cursor::START;
        }
        loop {
            *cursor = keys.scan(*cursor, KEYS_PER_TIME_CHECK, |entry: &Entry| {
                let class = 1 << entry.memory_bytes(SAMPLES).ilog2();
                *so_far.entry((number, entry.kind() as usize, class)).or_default() += 1;
            });
            if *cursor == Cursor::START {
                break;
            }
            if context.core.timer.step_is_over(started) {
                return context.db.now();
            }
        }
    }
    context.services.key_memory = KeyMemory { last: std::mem::take(so_far), survey: None };
    UnixMillis::NEVER
}
