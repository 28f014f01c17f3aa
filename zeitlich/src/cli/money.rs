//! Reading and writing amounts of money, and the `usage` command.

use std::ops::Bound;
use std::time::SystemTime;

use super::{CliError, Program, report, terminal};
use crate::util::time::{instant, parse_day};
use crate::{Spending, Usage, server};

#[derive(Debug, clap::Args)]
pub(super) struct Period {
    /// The first day, in UTC, such as 2027-03-01
    #[arg(long, value_name = "DAY", value_parser = parse_day)]
    from: Option<SystemTime>,
    /// The last day
    #[arg(long, value_name = "DAY", value_parser = parse_day)]
    to: Option<SystemTime>,
}

pub(super) async fn usage(
    program: &Program,
    Period { from, to }: Period,
    json: bool,
) -> Result<u8, CliError> {
    let [from, to] = [from, to].map(|day| day.map_or(Bound::Unbounded, Bound::Included));
    let all = program.open().await?.spending((from, to)).await?;
    if json {
        return terminal::print_json(&server::json::spending(&all)).map(|()| 0);
    }
    let row = |day: &str, model: &str, usage: &Usage| {
        [day.to_owned(), model.to_owned(), cost(usage), report::tokens(usage)]
    };
    let day =
        |it: &Spending| row(instant(it.day).get(..10).unwrap_or_default(), &it.model, &it.usage);
    let sum = row("in all", "", &all.iter().map(|it| it.usage).sum());
    terminal::print(&terminal::table(
        ["DAY", "MODEL", "COST", "TOKENS"],
        all.iter().map(day).chain([sum]),
    ))
    .map(|()| 0)
}

pub(super) fn cost(usage: &Usage) -> String {
    match usage.cost_usd() {
        None => "unknown".to_owned(),
        Some(usd) if usd >= 1.0 || usd == 0.0 => format!("${usd:.2}"),
        Some(..0.0001) => "under $0.0001".to_owned(),
        Some(usd) => format!("${usd:.4}"),
    }
}

pub(super) fn usd(text: &str) -> Result<f64, &'static str> {
    let usd = text.trim().trim_start_matches('$').parse::<f64>().ok();
    usd.filter(|usd| usd.is_finite() && *usd >= 0.0).ok_or("write US dollars, such as 2.50")
}

/// The value of `--price`.
pub(super) fn price(text: &str) -> Result<(f64, f64), &'static str> {
    let (input, output) =
        text.split_once('/').ok_or("write the prices of input and output, such as 3/15")?;
    Ok((usd(input)?, usd(output)?))
}
