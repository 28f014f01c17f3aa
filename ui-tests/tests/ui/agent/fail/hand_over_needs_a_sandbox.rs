use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

agent! {
    Billing {
        system: "You help.",
        sandbox: Basic,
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
