use serde::{Deserialize, Serialize};
use zeitlich::prelude::*;

#[derive(Serialize, Deserialize)]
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
