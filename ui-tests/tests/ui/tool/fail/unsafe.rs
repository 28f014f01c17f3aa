use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async unsafe fn look_up() {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
