use zeitlich::prelude::*;

struct Notes;

agent! {
    Coder {
        system: "You write code.",
        state: Notes,
    }
}

fn main() {
    let _ = Coder;
}
