use zeitlich::prelude::*;

struct Customer;

#[tool]
fn greet(_customer: &Context<Customer>) {}

agent! {
    Support {
        system: "You help.",
        tools: [greet],
        context: Customer,
    }
}

fn main() {
    let _ = Support;
}
