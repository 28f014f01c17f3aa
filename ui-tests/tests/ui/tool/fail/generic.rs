use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up<T: ToString>(_order: T) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
