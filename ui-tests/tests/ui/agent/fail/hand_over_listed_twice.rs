use zeitlich::prelude::*;

agent! {
    Billing {
        system: "You help.",
    }
}

agent! {
    Support {
        system: "You help.",
        hands_over_to: [Billing, Billing],
    }
}

fn main() {
    let _ = Support;
}
