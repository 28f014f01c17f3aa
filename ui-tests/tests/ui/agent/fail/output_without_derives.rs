use zeitlich::prelude::*;

struct Report;

agent! {
    Coder {
        system: "You write code.",
        output: Report,
    }
}

fn main() {
    let _ = Coder;
}
