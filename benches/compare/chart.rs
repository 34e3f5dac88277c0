//! Ratios as a picture: a row of dots for each group, on a scale of powers of two.

use std::fmt::Write;

const WIDTH: f64 = 860.0;
const LABEL_WIDTH: f64 = 150.0;
const ROW_HEIGHT: f64 = 44.0;
const MARGIN: f64 = 34.0;
const RATIOS: [f64; 7] = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0];

/// A group's name, and each of its workloads with its ratio.
pub type Row = (&'static str, Vec<(&'static str, f64)>);

fn x(ratio: f64) -> f64 {
    let (least, most) = (RATIOS[0], RATIOS[RATIOS.len() - 1]);
    LABEL_WIDTH + (ratio.clamp(least, most) / least).log(most / least) * (WIDTH - LABEL_WIDTH - MARGIN)
}

pub fn svg(rows: &[Row]) -> String {
    let bottom = MARGIN + ROW_HEIGHT * rows.len() as f64;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='20'>Kermes against the better of Redis and Valkey. Each dot is a workload; right of 1× Kermes is better.</text>\n",
        bottom + MARGIN
    );
    for ratio in RATIOS {
        let (x, colour) = (x(ratio), if ratio == 1.0 { "#333" } else { "#ddd" });
        _ = writeln!(svg, "<path d='M{x:.0} {MARGIN}V{bottom}' stroke='{colour}'/>");
        _ = writeln!(svg, "<text x='{x:.0}' y='{}' text-anchor='middle'>{ratio}×</text>", bottom + 18.0);
    }
    for (row, (group, workloads)) in rows.iter().enumerate() {
        let middle = MARGIN + ROW_HEIGHT * (row as f64 + 0.5);
        _ = writeln!(svg, "<text x='8' y='{}'>{group}</text>", middle + 4.0);
        for (index, &(name, ratio)) in workloads.iter().enumerate() {
            // Spread out, so that dots with the same ratio do not hide each other.
            let y = middle + ((index * 5 + 4) % 9) as f64 * 3.5 - 14.0;
            let (x, colour) = (x(ratio), if ratio < 1.0 { "#555" } else { "#b3122e" });
            _ = writeln!(
                svg,
                "<circle cx='{x:.0}' cy='{y:.0}' r='3' fill='{colour}' opacity='.6'><title>{name}: {ratio:.2}×</title></circle>"
            );
        }
    }
    svg + "</svg>\n"
}
