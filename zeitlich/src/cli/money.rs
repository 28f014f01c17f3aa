//! Reading and writing amounts of money.

use crate::Usage;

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
    let both =
        text.split_once('/').and_then(|(input, output)| usd(input).ok().zip(usd(output).ok()));
    both.ok_or("write the US dollars for a million tokens of input and of output, such as 3/15")
}
