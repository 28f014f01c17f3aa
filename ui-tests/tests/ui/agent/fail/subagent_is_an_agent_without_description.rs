use zeitlich::prelude::*;

agent! {
    Reviewer {
        system: "You write code.",
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Reviewer],
    }
}

fn main() {
    let _ = Coder;
}
