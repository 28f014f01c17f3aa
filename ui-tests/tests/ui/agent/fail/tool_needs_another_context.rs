use serde::Deserialize;
use zeitlich::prelude::*;

#[derive(Deserialize)]
struct Customer;

#[derive(Deserialize)]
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
