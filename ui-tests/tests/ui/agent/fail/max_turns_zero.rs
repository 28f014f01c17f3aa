use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        max_turns: 0,
    }
}

fn main() {
    let _ = Coder;
}
