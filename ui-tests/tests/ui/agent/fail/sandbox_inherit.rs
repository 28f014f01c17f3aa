use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        sandbox: inherit,
    }
}

fn main() {
    let _ = Coder;
}
