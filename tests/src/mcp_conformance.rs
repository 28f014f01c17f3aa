//! The client that the MCP conformance suite starts: an agent that calls each tool once, and a
//! person who agrees to everything.

use std::env;
use std::error::Error;

use serde_json::{Value, json};
use tokio::process::Command;
use zeitlich::mcp::{McpCaller, McpServer, OAuth, TokenFiles};
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{Embedded, PendingKind};

agent! { Client { system: "" } }

/// Plays the scenario against the server whose address is the program's last argument.
pub async fn play_mcp_scenario(scenario: &str) -> Result<(), Box<dyn Error>> {
    let tokens = tempfile::tempdir()?;
    let server = McpServer::url(env::args().next_back().unwrap_or_default());
    let server = server.oauth(oauth(scenario, TokenFiles::new(tokens.path())));
    let tools = loop {
        match server.clone().connect().await {
            Ok(tools) => break tools,
            Err(error) => {
                let back = browse(error.sign_in_url().ok_or(error.clone())?).await?;
                server.finish_sign_in(&McpCaller::default(), &back).await?;
            }
        }
    };

    let calls = tools.specs().map(|spec| {
        let required = spec.schema()["required"].as_array().into_iter().flatten();
        Answer::call(
            spec.name(),
            required.filter_map(Value::as_str).map(|name| (name, 1)).collect(),
        )
    });
    let model = ScriptedModel::new(calls.chain([Answer::text("done")]));
    let builder = Runtime::builder().model(model).agent::<Client>().mcp::<Client>(&tools);
    let runtime = builder.embedded(Embedded::in_memory()).await?;
    let mut outcome = runtime.run::<Client>("Go.").await?;
    while let Some(item) = outcome.pending.first() {
        let run = match (item.kind, &item.url) {
            (PendingKind::SignIn, Some(url)) => {
                let mut runs = runtime.finish_sign_in(&server, None, &browse(url).await?).await?;
                runs.pop().ok_or("the sign-in set no run going")?
            }
            _ => runtime.answer(&outcome.run_id, &item.id, &json!({}).to_string()).await?,
        };
        outcome = run.outcome().await?;
    }
    outcome.into_output()?;
    Ok(())
}

fn oauth(scenario: &str, tokens: TokenFiles) -> OAuth {
    let given = env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or_default();
    let given: Value = serde_json::from_str(&given).unwrap_or_default();
    let client = given["client_id"].as_str().zip(given["client_secret"].as_str());
    if let Some((id, secret)) = client.filter(|_| scenario.contains("client-credentials")) {
        return OAuth::client_credentials(id, secret, tokens);
    }
    let oauth = OAuth::new("http://127.0.0.1:1/callback", tokens);
    match client {
        Some((id, secret)) => oauth.client_id(id).client_secret(secret),
        // The suite compares the client's id with this address, and never asks for it.
        None => oauth.client_metadata_url("https://conformance-test.local/client-metadata.json"),
    }
}

/// Where a browser is sent on to from `url`.
async fn browse(url: &str) -> Result<String, Box<dyn Error>> {
    let flags =
        ["--silent", "--noproxy", "*", "--output", "/dev/null", "--write-out", "%{redirect_url}"];
    Ok(String::from_utf8(
        Command::new("curl").args(flags).args(["--url", url]).output().await?.stdout,
    )?)
}
