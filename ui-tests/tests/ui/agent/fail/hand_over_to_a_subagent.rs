use zeitlich::prelude::*;

subagent! {
    /// Handles money.
    Billing {
        system: "You bill.",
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
