use zeitlich::prelude::*;

struct Pool;

/// Looks up an order.
#[tool]
async fn look_up(_pool: &Pool) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
