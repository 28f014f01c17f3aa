use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        sandbox: None,
    }
}

fn main() {
    let _ = Coder;
}
