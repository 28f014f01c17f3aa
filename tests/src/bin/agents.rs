//! A program with agents of its own behind `cli::main`. It keeps its files in its directory.
//!
//! Started by the MCP conformance suite, it is that suite's client instead.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::until;

/// Adds `item` to the ledger, and then waits in silence for the file `gate`, if one is named.
#[tool]
async fn charge(item: String, gate: Option<String>) -> io::Result<String> {
    let mut ledger = File::options().append(true).create(true).open("ledger")?;
    ledger.write_all(format!("{item}\n").as_bytes())?;
    if item == "poison" {
        std::process::exit(137);
    }
    if let Some(gate) = gate {
        until(async move || Path::new(&gate).exists()).await;
    }
    Ok(format!("charged {item}"))
}

subagent! {
    /// Takes payments.
    Cashier { system: "You take payments.", tools: [charge] }
}

agent! {
    /// Keeps the books.
    Clerk { system: "You keep the books.", tools: [charge], subagents: [Cashier] }
}

agent! {
    Builder {
        system: "You build things.",
        tools: [FileRead, FileWrite, FileEdit, Bash],
        sandbox: Local { shutdown: destroy },
    }
}

#[workflow]
async fn checkout(flow: &Flow, item: String) -> Result<String, FlowError> {
    let charged = flow.call("charge", charge::with(item, None)).await?;
    let seconds: u64 = flow.signal("booked").await?;
    flow.sleep("cool-off", std::time::Duration::from_secs(seconds)).await?;
    Ok(charged)
}

/// Runs a command that is safe to repeat.
#[tool(idempotent)]
async fn sh(shell: &Shell, script: String) -> Result<String, ToolError> {
    Ok(shell.exec(script).await?.stdout)
}

#[workflow(sandbox = Local { source: inherit, continuation: fork, shutdown: keep_until_parent_close })]
async fn attempt(flow: &Flow, text: String) -> Result<usize, FlowError> {
    flow.call("write", sh::with(format!("echo {text} > answer"))).await?;
    Ok(flow.call("score", sh::with("cat answer".into())).await?.len())
}

#[workflow(sandbox = Local)]
async fn best_of(flow: &Flow, texts: Vec<String>) -> Result<String, FlowError> {
    flow.call("base", sh::with("echo base > base".into())).await?;
    let scores = flow.all(3, texts.iter().map(|it| flow.workflow::<attempt>(it, it))).await?;
    flow.adopt("adopt", &texts[(0..texts.len()).max_by_key(|at| scores[*at]).unwrap()]).await?;
    flow.call("read", sh::with("cat base answer".into())).await
}

#[tool(approval)]
async fn tip() -> std::io::Result<()> {
    std::fs::write("tipped", "")
}

#[workflow]
async fn hurry(flow: &Flow) -> Result<bool, FlowError> {
    let patience = flow.sleep("patience", std::time::Duration::from_secs(4));
    let winner = flow.either("race", flow.call("tip", tip::with()), patience).await?;
    Ok(matches!(winner, zeitlich::workflow::Either::First(())))
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    #[cfg(feature = "mcp")]
    if let Ok(scenario) = std::env::var("MCP_CONFORMANCE_SCENARIO") {
        return std::process::Termination::report(
            zeitlich_tests::play_mcp_scenario(&scenario).await,
        );
    }
    if std::env::var_os("WITH_WORKFLOWS").is_some() {
        let each_second = zeitlich::workflow::Schedule::new("tick", "* * * * * *", "UTC")
            .namespace(std::env::var("ZEITLICH_NAMESPACE").unwrap_or_default());
        let builder = Runtime::builder().workflow::<best_of>().workflow::<checkout>();
        let builder = builder.schedule::<hurry>(each_second, hurry::request());
        return zeitlich::cli::main(builder.provider(Local::new("local").shell(ShellKind::Host)))
            .await;
    }
    let builder = Runtime::builder()
        .agent::<Clerk>()
        .agent::<Builder>()
        .model(ScriptedModel::from_fn(|_| Answer::text("the default model")))
        .provider(Local::new("local").shell(ShellKind::Host));
    zeitlich::cli::main(builder).await
}
