use zeitlich::prelude::*;

#[tool]
async fn pay(cents: u64) -> u64 {
    cents
}

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.call("pay", pay::with("ten")).await.map(drop)
}

fn main() {}
