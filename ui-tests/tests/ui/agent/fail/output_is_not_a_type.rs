use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        output: "json",
    }
}

fn main() {
    let _ = Coder;
}
