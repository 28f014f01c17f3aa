//! A support agent whose refunds need approval. Each start of the program does one step:
//!
//! ```sh
//! cargo run --example support            # opens the ticket, which then waits
//! cargo run --example support approve    # or `deny`, a minute or a month later
//! ```

use zeitlich::prelude::*;
use zeitlich::serde_json::json;
use zeitlich::testing::{Answer, ScriptedModel};

/// Gives the amount of an order, in cents.
#[tool(idempotent)]
async fn order_total(order: u32) -> u32 {
    order * 7 % 5000
}

/// Pays an amount back to the customer.
#[tool(approval, idempotent)]
async fn refund(order: u32, cents: u32, call: &CallContext) -> String {
    // A payment service takes this key, so that a second attempt pays nothing twice.
    println!("refunding {cents} cents of order {order}, under the key {}", call.idempotency_key());
    "refunded".to_owned()
}

agent! {
    Support {
        system: "You handle complaints. Refund an order that arrived broken.",
        tools: [order_total, refund],
    }
}

#[tokio::main]
async fn main() -> Result<(), zeitlich::Error> {
    let builder = Runtime::builder().agent::<Support>();
    let builder = match AnyService::from_variable("ZEITLICH_MODEL")? {
        Some(model) => builder.model(model),
        None => builder.model(scripted()),
    };
    let runtime = builder.embedded("target/support.db").await?;

    // The same id gives the same run, so this asks the model nothing the second time.
    let ticket = RunRequest::new("Order 412 arrived broken.").id("ticket-1");
    let mut outcome = runtime.run::<Support>(ticket).await?;
    if let Some(item) = outcome.pending.first() {
        let run = match std::env::args().nth(1).as_deref() {
            Some("approve") => runtime.approve(&outcome.run_id, &item.id).await?,
            Some("deny") => runtime.deny(&outcome.run_id, &item.id, "send a photo first").await?,
            _ => {
                println!(
                    "{} {} waits: run again with `approve` or `deny`",
                    item.tool, item.arguments
                );
                return Ok(());
            }
        };
        outcome = run.outcome().await?;
    }
    println!("{}", outcome.into_output()?);
    Ok(())
}

fn scripted() -> ScriptedModel {
    println!(
        "The model is scripted. For a real one, set ZEITLICH_MODEL=anthropic:NAME or openai:NAME."
    );
    ScriptedModel::from_fn(|request| match request.messages {
        [_] => Answer::call("order_total", json!({"order": 412})),
        [_, _, _] => Answer::call("refund", json!({"order": 412, "cents": 2884})),
        all => Answer::text(format!("About your refund: {}.", all[all.len() - 1].text())),
    })
}
