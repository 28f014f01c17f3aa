use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        former_states: [u32],
    }
}

fn main() {
    let _ = Support;
}
