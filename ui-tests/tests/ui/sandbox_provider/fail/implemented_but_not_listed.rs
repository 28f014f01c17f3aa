use zeitlich::prelude::*;
use zeitlich_ui_tests::{implement, methods};

#[sandbox_provider(caps = [pause])]
struct Lab;

implement!(Lab: SandboxProvider, Pause);

impl Resume for Lab {
    methods!(Resume);
}

fn main() {}
