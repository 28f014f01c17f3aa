use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        context: "Ann",
    }
}

fn main() {
    let _ = Support;
}
