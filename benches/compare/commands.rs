//! The CPU of every data command, from the table in `commands.txt`.
//!
//! Many copies of one value are made, and the requests go to each in turn, in long pipelines on one
//! connection. So a command that uses its value up still has its work to do.

use std::thread;
use std::time::Duration;

use crate::Result;
use crate::host::cpu_time;
use crate::measure::Measure;
use crate::subject::Subject;
use crate::support::encode;
use crate::workload::{Target, Workload};

const TABLE: &str = include_str!("commands.txt");
const REQUESTS: usize = 20_000;
const REQUESTS_PER_PIPELINE: usize = 1000;
const WHOLE_KEYSPACE_REQUESTS: usize = 20;
/// A prime, so that the requests to one key each name another element.
const STRIDE: usize = 7919;

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    name: &'static str,
    elements: usize,
    keys: usize,
}

pub const SMALL: Size = Size { name: "small", elements: 10, keys: REQUESTS };
pub const LARGE: Size = Size { name: "large", elements: 3000, keys: 128 };

/// The values that a server holds: copies of what a section's lines build.
#[derive(Clone, Copy, PartialEq)]
pub struct Stock {
    section: &'static str,
    size: Size,
}

pub struct Row {
    stock: Stock,
    template: &'static str,
    requests: usize,
}

pub fn workloads(size: Size) -> Vec<Workload> {
    let sections = TABLE.split("\n[").skip(1).filter(|section| size == SMALL || section.contains("\n+ "));
    let rows = sections.flat_map(|section| {
        section.lines().skip(1).filter_map(move |line| {
            let (template, requests) = match line.split_once(' ').unwrap_or((line, "")) {
                ("+" | "=" | "", _) => return None,
                ("*", template) => (template, size.keys),
                ("!", template) => (template, WHOLE_KEYSPACE_REQUESTS),
                _ => (line, REQUESTS),
            };
            Some(Row { stock: Stock { section, size }, template, requests })
        })
    });
    let name = |row: &Row| &*format!("{}, {}", row.name(), size.name).leak();
    rows.map(|row| Workload::new(name(&row), Measure::Command(row), Target::Ratio(1.0))).collect()
}

impl Row {
    pub fn name(&self) -> String {
        let has_subcommands =
            ["OBJECT", "XGROUP", "XINFO"].iter().any(|name| self.template.starts_with(name));
        Vec::from_iter(self.template.split(' ').take(1 + usize::from(has_subcommands))).join(" ")
    }

    pub fn cpu_nanoseconds(&self, subject: &mut Subject) -> Result<f64> {
        if subject.stock.take() != Some(self.stock) {
            self.stock.lay_in(subject)?;
        }
        let payload = subject.client.call(&["DUMP", "value"]).bytes().to_vec();
        let requests = Vec::from_iter((0..self.requests).map(|number| {
            let Size { elements, keys, .. } = self.stock.size;
            let (key, element) = (number % keys, (number % keys + number / keys * STRIDE) % (elements - 1));
            fill(self.template, &format!("key:{key}"), element, elements, &payload)
        }));
        let changes = subject.counter("rdb_changes_since_last_save")?;
        let before = settled_cpu_time(subject)?;
        requests
            .chunks(REQUESTS_PER_PIPELINE)
            .try_for_each(|requests| subject.exchange(requests).map(drop))?;
        let cpu = settled_cpu_time(subject)? - before;
        subject.stock = (subject.counter("rdb_changes_since_last_save")? == changes).then_some(self.stock);
        Ok(cpu.as_nanos() as f64 / self.requests as f64)
    }
}

impl Stock {
    /// The second value has half of its elements in common with the first.
    fn lay_in(self, subject: &mut Subject) -> Result<()> {
        let Size { elements, keys, .. } = self.size;
        let mut requests = vec![encode(&["FLUSHALL", "SYNC"])];
        for (key, first) in [("value", 0), ("other", elements / 2)] {
            for (mark, template) in self.section.lines().filter_map(|line| line.split_once(' ')) {
                let count =
                    [("+", elements), ("=", 1)].into_iter().find(|it| it.0 == mark).map_or(0, |it| it.1);
                requests.extend(
                    (first..first + count).map(|element| fill(template, key, element, elements, b"")),
                );
            }
        }
        requests.extend((0..keys).map(|key| encode(&["COPY", "value", &format!("key:{key}")])));
        requests.chunks(REQUESTS_PER_PIPELINE).try_for_each(|requests| subject.exchange(requests).map(drop))
    }
}

fn fill(template: &str, key: &str, element: usize, elements: usize, payload: &[u8]) -> Vec<u8> {
    let numbers =
        [("$i", element), ("$j", element + 1), ("$n", element + 2 * elements), ("$h", elements / 2)];
    let word = |word: &str| match word {
        "@p" => payload.to_vec(),
        "@2" => b"other".to_vec(),
        _ if word.starts_with('@') => word.replace('@', key).into(),
        _ => numbers
            .iter()
            .fold(word.to_owned(), |word, (name, number)| word.replace(name, &number.to_string()))
            .into(),
    };
    encode(&Vec::from_iter(template.split(' ').map(word)))
}

/// Once the background threads have done their part too.
fn settled_cpu_time(subject: &mut Subject) -> Result<Duration> {
    const IDLE: Duration = Duration::from_micros(300);
    let mut last = Duration::ZERO;
    loop {
        thread::sleep(Duration::from_millis(5));
        let now = cpu_time(subject.pid())?;
        if now - std::mem::replace(&mut last, now) < IDLE {
            return Ok(now);
        }
    }
}
