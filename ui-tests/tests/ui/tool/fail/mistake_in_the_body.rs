use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up() -> u64 {
    "seven"
}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
