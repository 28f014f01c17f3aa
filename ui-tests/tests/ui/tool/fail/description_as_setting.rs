use zeitlich::prelude::*;

/// Looks up an order.
#[tool(description = "Looks up an order.")]
async fn look_up() {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
