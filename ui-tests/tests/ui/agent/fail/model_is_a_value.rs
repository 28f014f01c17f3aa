use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        model: 7,
    }
}

fn main() {
    let _ = Coder;
}
