use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up((_shop, _order): (u32, u64)) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
