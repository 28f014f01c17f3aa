use zeitlich::prelude::*;

agent! {
    Coder {
        instructions: "You write code.",
    }
}

fn main() {
    let _ = Coder;
}
