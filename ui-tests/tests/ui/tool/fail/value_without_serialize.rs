use zeitlich::prelude::*;

struct Order;

/// Looks up an order.
#[tool]
async fn look_up() -> Order {
    Order
}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
