//! Prints figures and targets as Markdown.

pub struct Target {
    what: String,
    measured: f64,
    bound: String,
    pub holds: bool,
}

impl Target {
    pub fn at_least(what: &str, measured: f64, bound: f64) -> Self {
        Self {
            what: what.to_owned(),
            measured,
            bound: format!("≥ {bound}"),
            holds: measured >= bound,
        }
    }

    pub fn at_most(what: &str, measured: f64, bound: f64) -> Self {
        Self {
            what: what.to_owned(),
            measured,
            bound: format!("≤ {bound}"),
            holds: measured <= bound,
        }
    }
}

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n| {title} | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len()));
}

pub fn row(name: &str, figures: &[f64]) {
    println!(
        "| {name} | {} |",
        figures.iter().map(|it| figure(*it)).collect::<Vec<_>>().join(" | ")
    );
}

pub fn targets(targets: &[Target]) {
    heading("target", &["measured", "bound", "holds"]);
    for Target { what, measured, bound, holds } in targets {
        let holds = if *holds { "yes" } else { "**no**" };
        println!("| {what} | {} | {bound} | {holds} |", figure(*measured));
    }
}

fn figure(value: f64) -> String {
    let decimals = match value {
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}
