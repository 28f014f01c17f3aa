use zeitlich::prelude::*;

subagent! {
    /// Handles money.
    Billing {
        system: "You bill.",
        hands_over_to: [],
    }
}

fn main() {
    let _ = Billing;
}
