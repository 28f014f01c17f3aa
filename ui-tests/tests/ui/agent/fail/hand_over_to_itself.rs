use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        hands_over_to: [Support],
    }
}

fn main() {
    let _ = Support;
}
