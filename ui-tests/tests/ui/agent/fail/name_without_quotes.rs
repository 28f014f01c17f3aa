use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        name: coder,
    }
}

fn main() {
    let _ = Coder;
}
