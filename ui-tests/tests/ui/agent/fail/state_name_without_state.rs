use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        state_name: "Desk",
    }
}

fn main() {
    let _ = Support;
}
