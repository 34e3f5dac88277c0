//! What can be measured, and how.

use std::io::Write;
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use kermes::resp::Protocol;
use tempfile::NamedTempFile;

use crate::Result;
use crate::audience::Audience;
use crate::host::{Host, cpu_time, resident_bytes, thread_cpu_time};
use crate::subject::Subject;
use crate::workload::{Traffic, Writer};

pub const MEBIBYTE: f64 = 1024.0 * 1024.0;
const SETTLING_TIME: Duration = Duration::from_millis(50);
/// A server that is slower than this to expire keys is reported as infinitely slow.
pub const EXPIRY_PATIENCE: Duration = Duration::from_secs(1);

pub enum Measure {
    Cpu(Traffic),
    /// As `Cpu`, for the main thread alone. The others share the clients' core.
    CommandThread(Traffic),
    Throughput(Traffic),
    /// As `Cpu`, for mixed commands, which redis-benchmark cannot send: this many, on one connection.
    CpuOfMix(usize, Writer),
    /// As `Cpu`, for a row of `commands.txt`.
    Command(crate::commands::Row),
    /// How long one command takes.
    Duration(&'static str),
    /// From a new process until it has loaded what the last one left. The command runs first.
    Restart(&'static str),
    /// The pause of a second `BGSAVE`, and the memory that it copies, both under this traffic.
    ForkPause(Traffic),
    CopiedOnWrite(Traffic),
    /// RSS per element, as a mean over sizes from this many elements to twice as many,
    /// since a table's overhead depends on how lately it has doubled.
    Memory(usize, Writer),
    /// The time until 99% of this many keys with one deadline are gone, unread.
    Expiry(usize),
    StartUp,
    /// The whole life of an embedded server that answers one request.
    Embedded,
    IdleMemory,
    IdleCpu,
    /// A figure in this unit, from a new server in each round.
    Timed(&'static str, fn(&mut Subject) -> Result<f64>),
    /// The same, for a figure that the machine's load hardly moves: one round.
    Steady(&'static str, fn(&mut Subject) -> Result<f64>),
    /// The same as `Timed`, given a second server that is to be the replica.
    Paired(&'static str, fn(&Host, &mut Subject, &mut Subject) -> Result<f64>),
    /// RSS under lasting writes, with all servers side by side.
    Churn,
}

pub struct Sample {
    /// In the measure's unit.
    pub figure: f64,
    pub details: Option<Details>,
}

/// All that one run of redis-benchmark shows.
pub struct Details {
    pub requests_per_second: f64,
    pub p50_milliseconds: f64,
    pub p99_milliseconds: f64,
    pub cpu_nanoseconds: f64,
    pub resident_mebibytes: f64,
}

impl Measure {
    pub fn unit(&self) -> &'static str {
        match self {
            Self::Cpu(_) | Self::Command(_) | Self::CpuOfMix(..) => "CPU ns per request",
            Self::CommandThread(_) => "command thread's ns per request",
            Self::Throughput(_) => "requests per second",
            Self::Memory(..) => "RSS bytes each",
            Self::Expiry(_)
            | Self::StartUp
            | Self::Embedded
            | Self::Duration(_)
            | Self::Restart(_)
            | Self::ForkPause(_) => "ms",
            Self::CopiedOnWrite(_) => "MiB",
            Self::IdleMemory | Self::Churn => "RSS MiB",
            Self::Timed(unit, _) | Self::Steady(unit, _) | Self::Paired(unit, _) => unit,
            Self::IdleCpu => "CPU ms per second",
        }
    }

    /// How many times better `ours` is than `theirs`.
    pub fn ratio(&self, ours: f64, theirs: f64) -> f64 {
        if matches!(self, Self::Throughput(_)) { ours / theirs } else { theirs / ours }
    }

    pub fn rounds(&self, asked: usize) -> usize {
        match self {
            // Slow, and the same every time.
            Self::Memory(..) | Self::Steady(..) => 1,
            // Quick, and noisy.
            Self::StartUp => 7 * asked,
            _ => asked,
        }
    }

    pub fn needs_new_server(&self) -> bool {
        matches!(self, Self::Timed(..) | Self::Steady(..) | Self::Paired(..))
            || matches!(self, Self::Memory(..) | Self::StartUp | Self::IdleMemory | Self::IdleCpu)
    }

    pub fn command(&self) -> Option<String> {
        match self {
            Self::Cpu(traffic) | Self::Throughput(traffic) => Some(traffic.command.clone()),
            Self::Memory(_, writer) => Some(writer(0)),
            Self::Command(row) => Some(row.name()),
            // That leaves the peers out.
            Self::Embedded => Some("KERMES".into()),
            _ => None,
        }
    }

    pub fn take(&self, host: &Host, subject: &mut Subject) -> Result<Sample> {
        let mut details = None;
        let figure = match self {
            Self::Cpu(traffic) => details.insert(drive(host, subject, traffic)?).cpu_nanoseconds,
            Self::Throughput(traffic) => details.insert(drive(host, subject, traffic)?).requests_per_second,
            Self::CommandThread(traffic) => {
                host.leave_main_thread_alone(subject.pid())?;
                let before = thread_cpu_time(subject.pid(), subject.pid())?;
                details = Some(drive(host, subject, traffic)?);
                let cpu = thread_cpu_time(subject.pid(), subject.pid())? - before;
                cpu.as_nanos() as f64 / traffic.requests as f64
            }
            Self::CpuOfMix(count, writer) => {
                let before = cpu_time(subject.pid())?;
                subject.load(0..*count, writer)?;
                (cpu_time(subject.pid())? - before).as_nanos() as f64 / *count as f64
            }
            Self::Command(row) => row.cpu_nanoseconds(subject)?,
            Self::Duration(command) => milliseconds(time(|| subject.load(0..1, |_| (*command).into()))?),
            Self::Restart(command) => {
                subject.load(0..1, |_| (*command).into())?;
                milliseconds(subject.restart(host)?)
            }
            Self::ForkPause(traffic) => snapshot_figure(host, subject, traffic, "latest_fork_usec")? / 1e3,
            Self::CopiedOnWrite(traffic) => {
                snapshot_figure(host, subject, traffic, "rdb_last_cow_size")? / MEBIBYTE
            }
            Self::Memory(count, writer) => bytes_per_element(subject, *count, *writer)?,
            Self::Expiry(count) => expiry_milliseconds(subject, *count)?,
            Self::Embedded => crate::embedded::lifetime()?,
            Self::StartUp => milliseconds(subject.start_time),
            Self::IdleMemory => settled_bytes(subject)? / MEBIBYTE,
            Self::IdleCpu => idle_cpu_milliseconds(subject)?,
            Self::Timed(_, take) | Self::Steady(_, take) => take(subject)?,
            Self::Paired(_, take) => {
                let mut twin = subject.twin(host)?;
                take(host, subject, &mut twin)?
            }
            Self::Churn => unreachable!("it is taken of all servers at once"),
        };
        Ok(Sample { figure, details })
    }
}

pub fn drive(host: &Host, subject: &mut Subject, traffic: &Traffic) -> Result<Details> {
    let mut command = host.redis_benchmark();
    command.arg("--csv").args(subject.address_options());
    let Traffic { requests, pipeline, clients, keyspace, .. } = traffic;
    for (option, value) in [("-n", requests), ("-P", pipeline), ("-c", clients), ("-r", keyspace)] {
        command.args([option, &value.to_string()]);
    }
    command.args((traffic.protocol == Protocol::Resp3).then_some("-3"));
    // The last argument may be longer than the system lets one be.
    let (leading, last) = traffic.command.rsplit_once(' ').ok_or("a command needs an argument")?;
    let mut input = NamedTempFile::new()?;
    input.write_all(last.as_bytes())?;
    command.arg("-x").args(leading.split_whitespace()).stdin(input.reopen()?);

    let _audience = Audience::gather(subject, traffic)?;
    let cpu_before = cpu_time(subject.pid())?;
    let output = command.output()?;
    let cpu = cpu_time(subject.pid())? - cpu_before;

    let complaint = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() || !complaint.is_empty() {
        return Err(format!("redis-benchmark ended with {}: {}", output.status, complaint.trim()).into());
    }
    if subject.counter("total_error_replies")? > 0 {
        return Err("INFO counts an error reply".into());
    }
    let csv = String::from_utf8_lossy(&output.stdout);
    let fields: Vec<_> = csv.trim_end().split(',').map(|field| field.trim_matches('"')).collect();
    let [.., rate, _mean, _least, p50, _p95, p99, _most] = fields[..] else {
        return Err(format!("redis-benchmark printed {csv}").into());
    };
    Ok(Details {
        requests_per_second: rate.parse()?,
        p50_milliseconds: p50.parse()?,
        p99_milliseconds: p99.parse()?,
        cpu_nanoseconds: cpu.as_nanos() as f64 / *requests as f64,
        resident_mebibytes: resident_bytes(subject.pid())? / MEBIBYTE,
    })
}

fn time(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|()| started.elapsed())
}

/// An `INFO` field after a snapshot under traffic. An earlier one has left its mark on the heap.
fn snapshot_figure(host: &Host, subject: &mut Subject, traffic: &Traffic, field: &str) -> Result<f64> {
    const PAUSE_BETWEEN_SNAPSHOTS: Duration = Duration::from_secs(2);
    for _ in 0..if subject.counter("total_forks")? == 0 { 2 } else { 1 } {
        thread::sleep(PAUSE_BETWEEN_SNAPSHOTS);
        subject.load(0..1, |_| "BGSAVE".into())?;
        drive(host, subject, traffic)?;
        while subject.counter("rdb_bgsave_in_progress")? > 0 {
            thread::sleep(SETTLING_TIME);
        }
    }
    Ok(subject.counter(field)? as f64)
}

fn bytes_per_element(subject: &mut Subject, count: usize, writer: Writer) -> Result<f64> {
    const STEPS: usize = 10;
    let empty = settled_bytes(subject)?;
    let (mut loaded, mut sum) = (0, 0.0);
    for size in (0..=STEPS).map(|step| count + count * step / STEPS) {
        subject.load(loaded..size, writer)?;
        loaded = size;
        sum += (settled_bytes(subject)? - empty) / size as f64;
    }
    Ok(sum / (STEPS + 1) as f64)
}

pub fn settled_bytes(subject: &Subject) -> Result<f64> {
    thread::sleep(SETTLING_TIME);
    resident_bytes(subject.pid())
}

fn expiry_milliseconds(subject: &mut Subject, count: usize) -> Result<f64> {
    const LEAD_TIME: Duration = Duration::from_millis(300);
    let due = Instant::now() + LEAD_TIME;
    let deadline = (SystemTime::now() + LEAD_TIME).duration_since(UNIX_EPOCH)?.as_millis();
    subject.load(0..count, |n| format!("SET due:{n:012} xxx PXAT {deadline}"))?;
    let goal = subject.client.call(&["DBSIZE"]).integer() - (count * 99 / 100) as i64;
    thread::sleep(due.checked_duration_since(Instant::now()).ok_or("keys fell due while they loaded")?);
    while subject.client.call(&["DBSIZE"]).integer() > goal {
        if due.elapsed() > EXPIRY_PATIENCE {
            return Ok(f64::INFINITY);
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(milliseconds(due.elapsed()))
}

fn idle_cpu_milliseconds(subject: &Subject) -> Result<f64> {
    thread::sleep(SETTLING_TIME);
    let before = cpu_time(subject.pid())?;
    thread::sleep(Duration::from_secs(1));
    Ok(milliseconds(cpu_time(subject.pid())? - before))
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
