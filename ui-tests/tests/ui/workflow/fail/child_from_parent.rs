use zeitlich::prelude::*;

subagent! {
    /// Judges.
    Critic { system: "Judge.", thread: fork, from_parent: true }
}

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.agent::<Critic>("judge", "Go.").await.map(drop)
}

fn main() {}
