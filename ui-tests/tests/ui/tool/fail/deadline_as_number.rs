use zeitlich::prelude::*;

/// Refunds an order.
#[tool(approval, deadline = 5)]
async fn refund() {}

fn main() {}
