use serde::{Deserialize, Serialize};
use zeitlich::prelude::*;

#[derive(Serialize, Deserialize)]
struct Customer;

agent! {
    Billing {
        system: "You help.",
        context: Customer,
    }
}

agent! {
    Support {
        system: "You help.",
        hands_over_to: [Billing],
    }
}

fn main() {
    let _ = Support;
}
