use zeitlich::prelude::*;

#[sandbox_slot(id = "basic", caps = [])]
struct Basic;

#[workflow(sandbox = Basic { source: inherit, continuation: fork })]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.sleep("nap", std::time::Duration::ZERO).await
}

fn main() {}
