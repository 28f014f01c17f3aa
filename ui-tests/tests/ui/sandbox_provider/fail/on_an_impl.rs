use zeitlich::prelude::*;
use zeitlich_ui_tests::methods;

struct Lab;

impl SandboxProvider for Lab {
    methods!(SandboxProvider);
}

#[sandbox_provider(caps = [])]
impl Lab {}

fn main() {}
