use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up(_shell: &mut Shell) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
