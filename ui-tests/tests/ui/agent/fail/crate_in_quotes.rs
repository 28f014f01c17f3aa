use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        crate: "zeitlich",
    }
}

fn main() {
    let _ = Coder;
}
