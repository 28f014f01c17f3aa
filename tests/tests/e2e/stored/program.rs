//! The program that wrote the fixtures. Its names are in them, so it may only be added to.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zeitlich::message::{Message, Part, ToolCall};
use zeitlich::model::{ModelError, ModelErrorKind, Reply, Request, StopReason};
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{RuntimeBuilder, Usage};
use zeitlich_tests::World;

use crate::stage::{Gate, wait_at_gate};

pub const SUMMARY: &str = "Much happened.";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Till {
    pub cents: u32,
}

/// Takes money.
#[tool]
async fn charge(cents: u32, till: &mut State<Till>) -> u32 {
    till.cents += cents;
    till.cents
}

/// Pays money back.
#[tool(approval)]
async fn refund(cents: u32) -> String {
    format!("paid {cents}")
}

/// Never returns.
#[tool]
async fn hang(gate: &Resource<Gate>) {
    wait_at_gate(gate).await;
}

subagent! {
    /// Works in a sandbox that it keeps.
    Clerk {
        system: "",
        tools: [Bash, refund],
        thread: continue,
        sandbox: Local { continuation: continue, shutdown: pause },
    }
}

agent! {
    pub Shop {
        system: "",
        tools: [charge, refund, hang, wait_at_gate, Bash, AskUserQuestion, TaskCreate],
        subagents: [Clerk],
        state: Till,
        budget: Budget::new().tokens(1_000_000),
        sandbox: Local { mode: continue, shutdown: pause, checkpoint: every_turn },
    }
    pub Brief { system: "", tools: [charge], state: Till, compaction: Compaction::past_tokens(200).keep(2) }
}

/// A prompt for which the model makes these calls in one reply.
pub fn calls(calls: &[(&str, Value)]) -> String {
    json!(calls).to_string()
}

pub fn thinking() -> Part {
    Part::Native(json!({"type": "thinking", "signature": "c2ln"}))
}

fn answer(request: Request<'_>, gate: &Gate) -> Answer {
    let reply = |parts| Answer::from(Reply::new(parts, StopReason::Finished, Usage::new(10, 1)));
    let say = |text: &str| reply(vec![Part::Text(text.to_owned())]);
    let last = request.messages.last().unwrap();
    let is_new = request.messages.len() == 1;
    match (last, last.text().as_str()) {
        _ if request.tools.is_empty() => say(SUMMARY),
        (Message::Tool(_), "13") if !gate.is_open() => {
            Answer::error(ModelError::new(ModelErrorKind::Transient, "outage"))
        }
        (Message::User(_), "reject") if is_new => {
            Answer::error(ModelError::new(ModelErrorKind::Rejected, "rejected"))
        }
        (Message::User(_), "first") => say(&request.messages[0].text()),
        (Message::User(_), text) if text.starts_with("[[") => {
            let mut lists = serde_json::Deserializer::from_str(text).into_iter();
            let calls: Vec<(String, Value)> = lists.next().unwrap().unwrap();
            let call =
                |(name, it): (_, Value)| Part::Call(ToolCall::new("", name, &it.to_string()));
            reply([thinking()].into_iter().chain(calls.into_iter().map(call)).collect())
        }
        _ => say("done"),
    }
}

pub fn builder(world: &World, gate: &Gate) -> RuntimeBuilder {
    let seen = gate.clone();
    zeitlich_tests::builder()
        .model(ScriptedModel::from_fn(move |request| answer(request, &seen)))
        .provider(Local::new(world.path("sandboxes")))
        .resource(gate.clone())
        .stall_deadline(std::time::Duration::MAX)
        .agent::<Shop>()
        .agent::<Brief>()
}
