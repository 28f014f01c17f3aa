use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        former_names: [Desk],
    }
}

fn main() {
    let _ = Support;
}
