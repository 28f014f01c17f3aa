use zeitlich::prelude::*;

agent! {
    system: "You write code.",
}

fn main() {}
