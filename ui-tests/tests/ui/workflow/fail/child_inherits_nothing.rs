use zeitlich::prelude::*;

#[tool]
async fn run(_shell: &Shell) {}

subagent! {
    /// Codes.
    Coder { system: "Code.", tools: [run], sandbox: inherit }
}

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.agent::<Coder>("code", "Go.").await.map(drop)
}

fn main() {}
