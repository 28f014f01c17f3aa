use serde::Deserialize;
use zeitlich::prelude::*;

#[derive(Deserialize)]
struct Customer;

agent! {
    /// Handles money.
    Billing {
        system: "You help.",
        context: Customer,
    }
}

agent! {
    Support {
        system: "You help.",
        subagents: [Billing],
    }
}

fn main() {
    let _ = Support;
}
