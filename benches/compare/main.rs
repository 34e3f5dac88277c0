//! Measures Kermes beside Redis and Valkey, on Linux. See docs/development.md.

#[path = "../../tests/support/mod.rs"]
mod support;

mod audience;
mod cache;
mod chart;
mod commands;
mod embedded;
mod extremes;
mod host;
mod measure;
mod operations;
mod replication;
mod report;
mod stalls;
mod subject;
mod table;
mod workload;

use std::env;
use std::process::ExitCode;

use self::host::Host;
use self::measure::{Measure, Sample};
use self::subject::Subject;
use self::support::Program;
use self::workload::Workload;

const USAGE: &str =
    "usage: cargo bench --bench compare -- [FILTER ...] [--rounds N] [--alone] [--chart FILE] [--list]";
const SERVERS: [&str; 3] = ["Kermes", "Redis", "Valkey"];

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each server's sample from each round; none for a peer that lacks the command.
type Samples = [Vec<Sample>; SERVERS.len()];

struct Options {
    filters: Vec<String>,
    rounds: usize,
    /// How many of the servers are measured.
    servers: usize,
    lists_only: bool,
    /// Where to draw the ratios.
    chart: Option<String>,
}

fn main() -> ExitCode {
    match Options::parse().and_then(|options| run(&options)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let mut groups = table::groups();
    for group in &mut groups {
        group.keep(|name| options.chooses(name));
    }
    groups.retain(|group| !group.workloads.is_empty());
    if groups.is_empty() {
        return Err("no workload matches; --list shows their names".into());
    }
    if options.lists_only {
        for group in &groups {
            group.workloads.iter().for_each(|workload| println!("{}/{}", group.name, workload.name));
        }
        return Ok(());
    }
    let mut runner = Runner::new(options)?;
    let (mut failures, mut ratios) = (0, Vec::new());
    for group in &groups {
        let results: Vec<_> = group.workloads.iter().map(|workload| runner.run(workload)).collect();
        failures += results.iter().filter(|result| result.is_err()).count();
        ratios.push((group.name, report::print(group, &results)));
    }
    options.chart.iter().try_for_each(|path| std::fs::write(path, chart::svg(&ratios)))?;
    if failures == 0 { Ok(()) } else { Err(format!("{failures} workloads failed").into()) }
}

impl Options {
    fn parse() -> Result<Self> {
        let mut options =
            Self { filters: Vec::new(), rounds: 3, servers: SERVERS.len(), lists_only: false, chart: None };
        let mut arguments = env::args().skip(1);
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                // Cargo adds this one.
                "--bench" => {}
                "--alone" => options.servers = 1,
                "--chart" => options.chart = Some(arguments.next().ok_or(USAGE)?),
                "--list" => options.lists_only = true,
                "--rounds" => {
                    let rounds = arguments.next().and_then(|text| text.parse().ok());
                    options.rounds = rounds.filter(|&rounds| rounds > 0).ok_or(USAGE)?;
                }
                flag if flag.starts_with('-') => return Err(USAGE.into()),
                filter => options.filters.push(filter.to_lowercase()),
            }
        }
        Ok(options)
    }

    fn chooses(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.to_lowercase().contains(filter))
    }
}

struct Runner {
    host: Host,
    programs: [Program; SERVERS.len()],
    rounds: usize,
    servers: usize,
    /// The servers of the last workload, which the next reuses if it has the same set-up.
    running: [Option<Subject>; SERVERS.len()],
}

impl Runner {
    fn new(&Options { rounds, servers, .. }: &Options) -> Result<Self> {
        let programs = [Program::kermes(), Program::redis(), Program::named_by("VALKEY_SERVER")];
        Ok(Self { host: Host::claim()?, programs, rounds, servers, running: Default::default() })
    }

    fn run(&mut self, workload: &Workload) -> Result<Samples> {
        eprintln!("measuring {}", workload.name);
        if let Measure::Churn = workload.measure {
            let start = |program| Subject::start(&self.host, program, workload.setup);
            let figures = cache::churn(
                &mut self.programs[..self.servers].iter().map(start).collect::<Result<Vec<_>>>()?,
            )?;
            return Ok(std::array::from_fn(|server| {
                Vec::from_iter(figures.get(server).map(|&figure| Sample { figure, details: None }))
            }));
        }
        let (mut samples, servers) = (Samples::default(), self.servers);
        for round in 0..workload.measure.rounds(self.rounds) {
            // Taking turns, and turns at going first, spreads the machine's drift over all three.
            for server in (0..servers).map(|turn| (round + turn) % servers) {
                let sample = self.sample(workload, server);
                samples[server].extend(sample.map_err(|error| format!("{}: {error}", SERVERS[server]))?);
            }
        }
        Ok(samples)
    }

    fn sample(&mut self, workload: &Workload, server: usize) -> Result<Option<Sample>> {
        let reusable = self.running[server].take().filter(|subject| subject.setup == workload.setup);
        let mut subject = match reusable {
            Some(subject) if !workload.needs_new_server => subject,
            _ => Subject::start(&self.host, &self.programs[server], workload.setup)?,
        };
        let is_peer = server > 0;
        if is_peer && !workload.commands().iter().all(|command| subject.has_command(command)) {
            return Ok(None);
        }
        subject.load_dataset()?;
        let sample = workload.measure.take(&self.host, &mut subject)?;
        if workload.needs_new_server {
            subject.stop()?;
        } else {
            self.running[server] = Some(subject);
        }
        Ok(Some(sample))
    }
}
