use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        max_turns: 10,
        max_turns: 20,
    }
}

fn main() {
    let _ = Coder;
}
