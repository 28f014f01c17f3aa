use zeitlich::prelude::*;
use zeitlich_ui_tests::{Basic, Complete};

agent! {
    Billing {
        system: "You help.",
        sandbox: Basic,
    }
}

agent! {
    Support {
        system: "You help.",
        sandbox: Complete,
        hands_over_to: [Billing],
    }
}

fn main() {
    let _ = Support;
}
