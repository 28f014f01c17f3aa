use zeitlich::prelude::*;

subagent! {
    /// Codes.
    Coder { system: "Code.", tools: [Bash], sandbox: inherit }
}

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.agent::<Coder>("code", "Go.").await.map(drop)
}

fn main() {}
