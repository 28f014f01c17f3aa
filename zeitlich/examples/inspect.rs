//! Agents to watch in the inspector: run this with `serve`, open the address, and start a run.
//!
//! The model is scripted, whatever the prompt. Add `--model SERVICE:NAME` for a real one.

use std::time::Duration;

use zeitlich::message::Message;
use zeitlich::prelude::*;
use zeitlich::serde_json::json;
use zeitlich::testing::{Answer, ScriptedModel};

/// Publishes the work under a version number.
#[tool(approval)]
async fn release(version: String, notes: String) -> String {
    format!("released {version}: {notes}")
}

subagent! {
    /// Tries a change in a private copy of the workspace.
    Tester {
        system: "You test what you are told to, and report in one line.",
        tools: [Bash],
        sandbox: Local { source: inherit, continuation: fork },
    }
}

agent! {
    Maintainer {
        system: "You fix scripts, have them tested, and release them.",
        tools: [FileWrite, FileEdit, Bash, release],
        subagents: [Tester],
        sandbox: Local { checkpoint: every_turn },
    }
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let builder = Runtime::builder().agent::<Maintainer>().provider(Local::new("target/inspect"));
    zeitlich::cli::main(builder.model(ScriptedModel::from_fn(|it| answer(it.messages)))).await
}

fn answer(thread: &[Message]) -> Answer {
    let script = "total=0\nfor price in \"$@\"; do\n  total=$price\ndone\necho \"$total\"\n";
    let fix = json!({"path": "total.sh", "old_string": "total=$price", "new_string": "total=$((total + price))"});
    let turn = thread.iter().filter(|it| matches!(it, Message::Assistant(_))).count();
    let answer = match (thread[0].text().strip_prefix("Run "), turn) {
        (Some(command), 0) => Answer::call("Bash", json!({"command": command})),
        (Some(_), _) => Answer::text("It prints the right sum."),
        (None, 0) => Answer::call("FileWrite", json!({"path": "total.sh", "content": script}))
            .and_call("Bash", json!({"command": "bash total.sh 350 420"})),
        (None, 1) => Answer::text("It prints `420`: the loop keeps only the last price.")
            .and_call("FileEdit", fix),
        (None, 2) => Answer::text("Two testers check the fix, each in a fork of the sandbox.")
            .and_subagent("Tester", "Run bash total.sh 350 420")
            .and_subagent("Tester", "Run bash total.sh"),
        (None, 3) => {
            Answer::call("release", json!({"version": "1.0.1", "notes": "Add up all prices"}))
        }
        (None, _) => Answer::text("`total.sh` now adds up every price."),
    };
    answer.delay(Duration::from_millis(fastrand::u64(400..1200)))
}
