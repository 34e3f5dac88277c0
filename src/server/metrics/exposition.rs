//! The text of `INFO`, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::names::{self, Labels, Metric, Series};

/// Names and their values: the fields of `INFO`, or the parts of one field.
type Figures<'a> = BTreeMap<&'a str, &'a str>;

/// The samples of each metric, by all that follows its name. Prometheus takes each series only once.
#[derive(Default)]
struct Page(BTreeMap<&'static str, (Metric, BTreeMap<String, f64>)>);

pub fn from_info(info: &str) -> String {
    let fields = Figures::from_iter(info.lines().filter_map(|line| line.split_once(':')));
    let mut page = Page::default();
    page.add_each(names::PLAIN, "", &fields);
    page.add_each(names::OF_PRIMARY, &labels(names::PRIMARY, &fields), &fields);
    for &(metric, sources) in names::DESCRIPTIONS {
        page.add(metric, labels(sources, &fields), fields.get(metric.figure).map(|_| 1.0));
    }
    names::SERIES.iter().for_each(|series| page.add_series(series, &fields));
    page.add_latencies(&fields);
    page.add(names::UP, String::new(), Some(1.0));
    let times = number(&fields, "server_time_usec").zip(number(&fields, "uptime_in_seconds"));
    page.add(names::START_TIME, String::new(), times.map(|(now, uptime)| (now / 1e6).floor() - uptime));
    page.text()
}

impl Page {
    fn add(&mut self, metric: Metric, labels: String, figure: Option<f64>) {
        if let Some(figure) = figure {
            let (_, samples) = self.0.entry(metric.name).or_insert((metric, BTreeMap::new()));
            samples.insert(labels, figure / metric.units);
        }
    }

    fn add_each(&mut self, metrics: &[Metric], labels: &str, figures: &Figures) {
        metrics.iter().for_each(|&metric| self.add(metric, labels.into(), number(figures, metric.figure)));
    }

    fn add_series(&mut self, series: &Series, fields: &Figures) {
        for (name, value) in fields {
            if let Some(suffix) = name.strip_prefix(series.prefix) {
                let mut parts = parts(value);
                parts.extend([(names::NAME, *name), (names::SUFFIX, suffix)]);
                self.add_each(series.metrics, &labels(series.labels, &parts), &parts);
            }
        }
    }

    fn add_latencies(&mut self, fields: &Figures) {
        for (name, value) in fields {
            let Some(command) = name.strip_prefix("latency_percentiles_usec_") else { continue };
            let totals = parts(fields.get(&*format!("cmdstat_{command}")).unwrap_or(&""));
            let command = label("cmd", command);
            for (percentile, micros) in parts(value) {
                let quantile = label("quantile", percentile.trim_start_matches('p'));
                self.add(names::LATENCY, format!("{{{command},{quantile}}}"), micros.parse().ok());
            }
            self.add(names::LATENCY, format!("_sum{{{command}}}"), number(&totals, "usec"));
            self.add(names::LATENCY, format!("_count{{{command}}}"), number(&totals, "calls"));
        }
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for (name, (Metric { figure, kind, .. }, samples)) in &self.0 {
            _ = writeln!(text, "# HELP redis_{name} From {figure} in INFO.\n# TYPE redis_{name} {kind}");
            samples.iter().for_each(|(labels, value)| _ = writeln!(text, "redis_{name}{labels} {value}"));
        }
        text
    }
}

fn parts(value: &str) -> Figures<'_> {
    value.split(',').filter_map(|part| part.split_once('=')).collect()
}

fn number(figures: &Figures, name: &str) -> Option<f64> {
    match *figures.get(name)? {
        "ok" | "up" => Some(1.0),
        "err" | "down" => Some(0.0),
        digits => digits.parse().ok(),
    }
}

fn labels(sources: Labels, figures: &Figures) -> String {
    let pairs = sources.iter().map(|(name, source)| label(name, figures.get(source).unwrap_or(&"")));
    format!("{{{}}}", Vec::from_iter(pairs).join(","))
}

/// The value comes from one line, so it holds no newline to escape.
fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::from_info;

    #[test]
    fn fields_become_samples() {
        let page = from_info(
            "# Server\r\nused_memory:5\r\nlatest_fork_usec:502\r\naof_last_write_status:err\r\n\
             server_time_usec:9500000\r\nuptime_in_seconds:2\r\nunknown:1\r\n\
             master_host:::1\r\nmaster_port:7\r\nmaster_link_status:up\r\nslave_read_only:1\r\n\
             slave0:ip=::1,port=8,state=online,offset=80\r\ncmdstat_a|b:calls=2,usec=3\r\n\
             latency_percentiles_usec_a|b:p99.9=1.5\r\nerrorstat_A\"}\\:count=4\r\n\
             db3:keys=6,avg_ttl=1500\r\ndb3_distrib_strings_sizes:1=6\r\n",
        );
        let samples = page.lines().filter_map(|line| line.strip_prefix("redis_"));
        assert_eq!(
            Vec::from_iter(samples),
            [
                "aof_last_write_status 0",
                r#"commands_duration_seconds_total{cmd="a|b"} 0.000003"#,
                r#"commands_total{cmd="a|b"} 2"#,
                r#"connected_slave_offset_bytes{slave_ip="::1",slave_port="8",slave_state="online"} 80"#,
                r#"db_avg_ttl_seconds{db="db3"} 1.5"#,
                r#"db_keys{db="db3"} 6"#,
                r#"errors_total{err="A\"}\\"} 4"#,
                r#"latency_percentiles_usec_count{cmd="a|b"} 2"#,
                r#"latency_percentiles_usec_sum{cmd="a|b"} 3"#,
                r#"latency_percentiles_usec{cmd="a|b",quantile="99.9"} 1.5"#,
                "latest_fork_seconds 0.000502",
                r#"master_link_up{master_host="::1",master_port="7"} 1"#,
                "memory_used_bytes 5",
                r#"slave_info{master_host="::1",master_port="7",read_only="1"} 1"#,
                "start_time_seconds 7",
                "up 1",
                "uptime_in_seconds 2",
            ]
        );
    }
}
