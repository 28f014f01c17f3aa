//! The `usage` command.

use std::time::SystemTime;

use super::money::cost;
use super::{CliError, Program, report, terminal};
use crate::util::time::{days, instant, parse_day};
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

pub(super) async fn list(
    program: &Program,
    Period { from, to }: Period,
    json: bool,
) -> Result<u8, CliError> {
    let period = days(from, to).map_err(|why| CliError::Usage(why.to_owned()))?;
    let all = program.open().await?.spending(period).await?;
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
