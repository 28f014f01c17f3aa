use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        state: u32,
        state_name: "the desk",
    }
}

fn main() {
    let _ = Support;
}
