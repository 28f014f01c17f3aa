use zeitlich::prelude::*;

#[sandbox_slot(caps = [pasue])]
struct Lab;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Lab { shutdown: pause },
    }
}

fn main() {}
