use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up(#[cfg(unix)] _order: u64) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
