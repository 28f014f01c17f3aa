use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        sandbox: { mode: continue },
    }
}

fn main() {
    let _ = Coder;
}
