//! Medians as Markdown tables.

use crate::measure::{Details, EXPIRY_PATIENCE};
use crate::workload::{Group, Target, Workload};
use crate::{Result, SERVERS, Samples};

/// Returns the ratios, each with its workload's name.
pub fn print(group: &Group, results: &[Result<Samples>]) -> Vec<(&'static str, f64)> {
    println!("\n### {}\n", group.name);
    println!("| Workload | Measure | {} | Ratio | Target | Met |", SERVERS.join(" | "));
    println!("|---|---|--:|--:|--:|--:|--:|---|");
    let (mut ratios, mut baseline) = (Vec::new(), 0.0);
    for (workload, result) in group.workloads.iter().zip(results) {
        match result {
            Ok(samples) => ratios
                .extend(print_verdict(workload, samples, &mut baseline).map(|ratio| (workload.name, ratio))),
            Err(error) => println!("| {} | failed: {} |", workload.name, error.to_string().escape_debug()),
        }
    }
    if let Some(target) = group.mean_target.filter(|_| ratios.len() == results.len()) {
        let mean = (ratios.iter().map(|(_, ratio)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("| Geometric mean | | | | | {mean:.2}× | {target}× | {} |", yes_or_no(mean >= target));
    }
    print_details(group, results);
    ratios
}

/// Returns the ratio to the better peer, if a peer was measured.
fn print_verdict(workload: &Workload, samples: &Samples, baseline: &mut f64) -> Option<f64> {
    let figures = samples.each_ref().map(|rounds| median(rounds.iter().map(|sample| sample.figure)));
    let ours = figures[0]?;
    let ratios = figures[1..].iter().flatten().map(|&theirs| workload.measure.ratio(ours, theirs));
    let ratio = ratios.min_by(f64::total_cmp).filter(|ratio| ratio.is_finite());
    let (target, is_met) = match workload.target {
        Target::Ratio(least) => (format!("{least}×"), ratio.is_some_and(|ratio| ratio >= least)),
        Target::AtMost(most) => (format!("≤ {most}"), ours <= most),
        Target::Baseline => {
            *baseline = ours;
            ("–".into(), true)
        }
        Target::AboveBaseline(margin) => (format!("≤ {:.1}", *baseline + margin), ours <= *baseline + margin),
    };
    println!(
        "| {} | {} | {} | {} | {target} | {} |",
        workload.name,
        workload.measure.unit(),
        figures.map(cell).join(" | "),
        ratio.map_or("–".into(), |ratio| format!("{ratio:.2}×")),
        yes_or_no(is_met),
    );
    ratio
}

fn print_details(group: &Group, results: &[Result<Samples>]) {
    const COLUMNS: [fn(&Details) -> f64; 5] = [
        |run| run.requests_per_second,
        |run| run.p50_milliseconds,
        |run| run.p99_milliseconds,
        |run| run.cpu_nanoseconds,
        |run| run.resident_mebibytes,
    ];
    let mut rows = String::new();
    for (workload, result) in group.workloads.iter().zip(results) {
        for (server, rounds) in SERVERS.iter().zip(result.iter().flatten()) {
            let runs: Vec<_> = rounds.iter().filter_map(|sample| sample.details.as_ref()).collect();
            if !runs.is_empty() {
                let cells = COLUMNS.map(|column| cell(median(runs.iter().copied().map(column))));
                rows += &format!("\n| {} | {server} | {} |", workload.name, cells.join(" | "));
            }
        }
    }
    if !rows.is_empty() {
        println!(
            "\n| Workload | Server | Requests per second | p50 ms | p99 ms | CPU ns per request | RSS MiB |"
        );
        println!("|---|---|--:|--:|--:|--:|--:|{rows}");
    }
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

/// With about three significant digits, and commas between thousands.
fn cell(figure: Option<f64>) -> String {
    match figure {
        None => "–".into(),
        Some(f64::INFINITY) => format!("> {}", cell(Some(EXPIRY_PATIENCE.as_millis() as f64))),
        Some(figure @ ..1.0) => format!("{figure:.3}"),
        Some(figure @ ..10.0) => format!("{figure:.2}"),
        Some(figure @ ..100.0) => format!("{figure:.1}"),
        Some(figure) => with_commas(figure.round() as u64),
    }
}

fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}

fn yes_or_no(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "**no**" }
}
