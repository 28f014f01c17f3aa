use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        thread: continue,
    }
}

fn main() {
    let _ = Coder;
}
