use zeitlich::prelude::*;

agent! {
    Billing {
        system: "You help.",
        output: u32,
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
