use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        max_turns: ,
    }
}

fn main() {
    let _ = Coder;
}
