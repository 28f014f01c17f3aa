use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        colour: "red",
    }
}

fn main() {
    let _ = Coder;
}
