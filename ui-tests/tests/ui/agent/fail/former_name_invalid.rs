use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        former_names: ["the desk"],
    }
}

fn main() {
    let _ = Support;
}
