use serde::Deserialize;
use zeitlich::prelude::*;

#[derive(Deserialize)]
struct Customer;

#[tool]
fn greet(_customer: &Context<Customer>) {}

agent! {
    Support {
        system: "You help.",
        tools: [greet],
    }
}

fn main() {
    let _ = Support;
}
