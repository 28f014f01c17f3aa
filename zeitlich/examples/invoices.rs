//! Reads invoices five at a time, pays once, waits for the bank, and cools off.
//! Kill it at any point and start it again.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Document {
    name: String,
    text: String,
}

agent! {
    Extractor { system: "You read an invoice, and answer with its total in cents.", output: u64 }
}

/// Transfers money, and gives the transfer's id.
#[tool]
async fn pay(cents: u64) -> String {
    println!("paying {cents} cents");
    format!("transfer-{cents}")
}

#[workflow]
async fn settle(flow: &Flow, documents: Vec<Document>) -> Result<String, FlowError> {
    let reads = documents.iter().map(|it| flow.agent::<Extractor>(&it.name, &it.text));
    let totals = flow.all(5, reads).await?;
    let transfer = flow.call("pay", pay::with(totals.iter().sum())).await?;
    let day: String = flow.signal("booked").await?;
    flow.sleep("cool-off", Duration::from_secs(2)).await?;
    Ok(format!("{transfer} was booked on {day}"))
}

#[tokio::main]
async fn main() -> Result<(), zeitlich::Error> {
    // The scripted model answers with the digits of its prompt.
    let model = ScriptedModel::from_fn(|request| {
        Answer::text(request.messages[0].text().replace(|it: char| !it.is_ascii_digit(), ""))
    });
    let builder = Runtime::builder().workflow::<settle>().model(model);
    let runtime = builder.embedded("target/invoices.db").await?;

    let invoice = |n| Document { name: format!("invoice-{n}"), text: format!("Due: {n}00 cents") };
    let request = settle::request(&Vec::from_iter((1..=12).map(invoice))).id("march");
    let outcome = runtime.run::<settle>(request).await?;
    println!("the run {}", outcome.exit);

    // The bank's webhook would do this, in any process and on any day.
    let handle = runtime.signal("march", "booked", "Monday").await?;
    println!("{}", handle.typed::<settle>()?.end().await?.into_output()?);
    Ok(())
}
