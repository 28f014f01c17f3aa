use zeitlich::prelude::*;

/// Looks up an order.
#[tool(timeout = 30)]
async fn look_up() {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
