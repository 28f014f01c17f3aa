use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        tools: ["search"],
    }
}

fn main() {
    let _ = Coder;
}
