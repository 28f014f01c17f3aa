use zeitlich::prelude::*;

#[derive(serde::Deserialize)]
struct Order;

/// Looks up an order.
#[tool]
async fn look_up(_order: Order) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
