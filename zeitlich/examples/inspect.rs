//! Agents to watch in the inspector: run this with `serve`, open the address, and start a run.
//!
//! The model is scripted, whatever the prompt. Add `--model SERVICE:NAME` for a real one.

use std::time::Duration;

use zeitlich::Usage;
use zeitlich::message::{Message, Part, ToolCall};
use zeitlich::model::{Reply, StopReason};
use zeitlich::prelude::*;
use zeitlich::serde_json::{Value, json};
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
    let parts = match (thread[0].text().strip_prefix("Run "), turn) {
        (Some(command), 0) => vec![call("Bash", json!({"command": command}))],
        (Some(_), _) => vec![say("It prints the right sum.")],
        (None, 0) => vec![
            call("FileWrite", json!({"path": "total.sh", "content": script})),
            call("Bash", json!({"command": "bash total.sh 350 420"})),
        ],
        (None, 1) => {
            vec![say("It prints `420`: the loop keeps only the last price."), call("FileEdit", fix)]
        }
        (None, 2) => vec![
            say("Two testers check the fix, each in a fork of the sandbox."),
            test("Try two prices", "Run bash total.sh 350 420"),
            test("Try no price", "Run bash total.sh"),
        ],
        (None, 3) => {
            vec![call("release", json!({"version": "1.0.1", "notes": "Add up all prices"}))]
        }
        (None, _) => vec![say("`total.sh` now adds up every price.")],
    };
    // About four bytes make a token.
    let usage =
        Usage::new(format!("{thread:?}").len() as u64 / 4, format!("{parts:?}").len() as u64 / 4);
    let reply = Reply::new(parts, StopReason::Finished, usage);
    Answer::from(reply).delay(Duration::from_millis(fastrand::u64(400..1200)))
}

fn say(text: &str) -> Part {
    Part::Text(text.to_owned())
}

fn call(tool: &str, arguments: Value) -> Part {
    Part::Call(ToolCall::new("", tool, &arguments.to_string()))
}

fn test(description: &str, prompt: &str) -> Part {
    call("Subagent", json!({"subagent": "Tester", "description": description, "prompt": prompt}))
}
