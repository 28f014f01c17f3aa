use serde::{Deserialize, Serialize};
use zeitlich::prelude::*;

#[derive(Serialize, Deserialize)]
struct Customer;

#[derive(Serialize, Deserialize)]
struct Tenant;

#[tool]
fn greet(_customer: &Context<Customer>) {}

agent! {
    Support {
        system: "You help.",
        tools: [greet],
        context: Tenant,
    }
}

fn main() {
    let _ = Support;
}
