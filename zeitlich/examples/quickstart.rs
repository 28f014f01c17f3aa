//! An agent with a tool of its own and a sandbox. Kill it at any point and start it again.

use zeitlich::prelude::*;
use zeitlich::serde_json::json;
use zeitlich::testing::{Answer, ScriptedModel};

/// Looks up the price of an item, in cents.
#[tool(idempotent)]
async fn price(item: String) -> u32 {
    if item == "tea" { 350 } else { 420 }
}

agent! {
    Clerk {
        system: "You write receipts to receipt.txt, and answer with the total.",
        tools: [price, FileWrite, Bash],
        sandbox: Local,
    }
}

#[tokio::main]
async fn main() -> Result<(), zeitlich::Error> {
    let builder = Runtime::builder().agent::<Clerk>().provider(Local::new("target/quickstart"));
    let builder = match AnyService::from_variable("ZEITLICH_MODEL")? {
        Some(model) => builder.model(model),
        None => {
            println!(
                "The model is scripted. For a real one, set ZEITLICH_MODEL=anthropic:NAME or openai:NAME."
            );
            builder.model(ScriptedModel::new([
                Answer::call("price", json!({"item": "tea"})),
                Answer::call("Bash", json!({"command": "echo $((2 * 350)) > receipt.txt"})),
                Answer::text("Two teas are 700 cents."),
            ]))
        }
    };
    let runtime = builder.embedded("target/quickstart.db").await?;
    runtime.resume_all().await?; // Whatever a crash interrupted goes on.

    let outcome = runtime.run::<Clerk>("Two teas, please.").await?;
    println!("{}", outcome.into_output()?);
    runtime.shut_down().await;
    Ok(())
}
