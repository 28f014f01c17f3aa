use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up(_seen: &State<u32>, _found: &State<u64>) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
