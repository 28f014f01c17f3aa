use serde::{Deserialize, Serialize};
use zeitlich::prelude::*;

#[derive(Serialize, Deserialize)]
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
