use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up(order: u64, _order: u64) -> u64 {
    order
}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
