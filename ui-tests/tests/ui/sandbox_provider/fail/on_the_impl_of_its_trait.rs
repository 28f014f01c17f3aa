use zeitlich::prelude::*;
use zeitlich_ui_tests::methods;

struct Lab;

#[sandbox_provider(caps = [])]
impl SandboxProvider for Lab {
    methods!(SandboxProvider);
}

agent! {
    Coder {
        system: "You help.",
        sandbox: Lab,
    }
}

fn main() {
    let _ = Coder;
}
