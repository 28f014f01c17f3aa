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

#[tokio::main]
async fn main() -> std::process::ExitCode {
    #[cfg(feature = "mcp")]
    if let Ok(scenario) = std::env::var("MCP_CONFORMANCE_SCENARIO") {
        return std::process::Termination::report(
            zeitlich_tests::play_mcp_scenario(&scenario).await,
        );
    }
    let builder = Runtime::builder()
        .agent::<Clerk>()
        .agent::<Builder>()
        .model(ScriptedModel::from_fn(|_| Answer::text("the default model")))
        .provider(Local::new("local").shell(ShellKind::Host));
    zeitlich::cli::main(builder).await
}
