use zeitlich::prelude::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    cents: u64,
}

#[tool]
async fn pay(order: Order) -> u64 {
    order.cents
}

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.call("pay", pay::with(Order { cents: 1 })).await.map(drop)
}

fn main() {}
