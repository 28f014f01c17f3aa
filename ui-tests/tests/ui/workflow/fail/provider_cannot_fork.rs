use zeitlich::prelude::*;

zeitlich::testing::fake_provider!(Basic, caps = []);

#[workflow(sandbox = Basic { source: inherit, continuation: fork })]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.sleep("nap", std::time::Duration::ZERO).await
}

fn main() {}
