use zeitlich::prelude::*;

#[sandbox_slot(caps = [pause])]
struct Anywhere;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Anywhere { mode: fork },
    }
}

fn main() {
    let _ = Coder;
}
