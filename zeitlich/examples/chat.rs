//! A chat whose thread and files outlive each message, and the program too.
//!
//! ```sh
//! cargo run --example chat "Buy tea."
//! cargo run --example chat "Call Ada."
//! ```

use zeitlich::message::Message;
use zeitlich::prelude::*;
use zeitlich::serde_json::json;
use zeitlich::testing::{Answer, ScriptedModel};

agent! {
    Secretary {
        system: "You keep the user's notes in notes.md, and answer with all of them.",
        tools: [FileRead, FileWrite, FileEdit, Bash],
        sandbox: Local { mode: continue, shutdown: pause },
        compaction: Compaction::past_tokens(100_000),
    }
}

#[tokio::main]
async fn main() -> Result<(), zeitlich::Error> {
    let builder = Runtime::builder().agent::<Secretary>().provider(Local::new("target/chat"));
    let builder = match AnyService::from_variable("ZEITLICH_MODEL")? {
        Some(model) => builder.model(model),
        None => builder.model(scripted()),
    };
    let runtime = builder.embedded("target/chat.db").await?;

    // If the last message is still being worked on, this one joins that run.
    let message = std::env::args().nth(1).unwrap_or_else(|| "Buy tea.".to_owned());
    let mut run = runtime.chat::<Secretary>("my-notes", message).await?;
    while let Some(event) = run.next_event().await {
        if let EventKind::Text(text) = event.kind {
            print!("{text}");
        }
    }
    println!();
    run.outcome().await?.into_output().map(drop)
}

fn scripted() -> ScriptedModel {
    println!(
        "The model is scripted. For a real one, set ZEITLICH_MODEL=anthropic:NAME or openai:NAME."
    );
    ScriptedModel::from_fn(|request| match request.messages {
        [.., Message::Tool(result)] => Answer::text(result.text()),
        all => {
            Answer::call("FileWrite", json!({"path": "new", "content": all[all.len() - 1].text()}))
                .and_call("Bash", json!({"command": "(cat new; echo) >> notes.md; cat notes.md"}))
        }
    })
}
