use zeitlich::prelude::*;
use zeitlich_ui_tests::implement;

#[sandbox_provider(caps = [pasue])]
struct Lab;

implement!(Lab: SandboxProvider, Pause);

agent! {
    Coder {
        system: "You write code.",
        sandbox: Lab { shutdown: pause },
    }
}

fn main() {}
