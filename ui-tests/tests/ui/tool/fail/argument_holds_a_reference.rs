use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up(_order: Option<&str>) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
