//! A lead has two ideas tried at once, each in its own fork of the sandbox, and adopts the better.

use zeitlich::EventKind;
use zeitlich::prelude::*;
use zeitlich::serde_json::json;
use zeitlich::testing::{Answer, ScriptedModel};

subagent! {
    /// Tries one idea in a private copy of the workspace, and reports what came of it.
    Scout {
        system: "You try the idea that you are given, and report the result in one line.",
        tools: [Bash],
        sandbox: Local { source: inherit, continuation: fork },
    }
}

agent! {
    Lead {
        system: "You have scouts try ideas in parallel, and then apply the best one yourself.",
        tools: [Bash],
        subagents: [Scout],
        sandbox: Local,
    }
}

#[tokio::main]
async fn main() -> Result<(), zeitlich::Error> {
    let builder = Runtime::builder().agent::<Lead>().provider(Local::new("target/team"));
    let builder = match AnyService::from_variable("ZEITLICH_MODEL")? {
        Some(model) => builder.model(model),
        None => builder.model(scripted()),
    };
    let runtime = builder.embedded("target/team.db").await?;

    let files = SandboxOptions::new().file("guests", "Grace\nAda\nGrace\nAlan\nAlan\n");
    let request = RunRequest::new("Rid the file `guests` of duplicates.").sandbox_options(files);
    let mut run = runtime.start::<Lead>(request).await?;
    while let Some(event) = run.next_event().await {
        if let EventKind::ToolEnded { call, result, .. } = event.kind {
            println!("{} called {}: {:?}", event.agent, call.name, result.text());
        }
    }
    println!("{}", run.outcome().await?.into_output()?);
    Ok(())
}

fn scripted() -> ScriptedModel {
    println!(
        "The model is scripted. For a real one, set ZEITLICH_MODEL=anthropic:NAME or openai:NAME."
    );
    let apply = |filter: &str| {
        let command = format!("{filter} guests > fewer && mv fewer guests && cat guests");
        Answer::call("Bash", json!({"command": command}))
    };
    ScriptedModel::from_fn(move |request| {
        let (task, is_first_turn) = (request.messages[0].text(), request.messages.len() == 1);
        match task.strip_prefix("Try ") {
            Some(filter) if is_first_turn => apply(filter),
            Some("uniq") => Answer::text("Grace is still there twice."),
            Some(_) => Answer::text("Each guest is there once."),
            None if is_first_turn => {
                Answer::subagent("Scout", "Try uniq").and_subagent("Scout", "Try sort -u")
            }
            None if request.messages.len() == 4 => apply("sort -u"),
            None => Answer::text("`sort -u` did it: Ada, Alan and Grace remain."),
        }
    })
}
