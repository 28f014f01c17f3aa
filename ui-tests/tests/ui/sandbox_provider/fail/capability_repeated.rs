use zeitlich::prelude::*;
use zeitlich_ui_tests::implement;

#[sandbox_provider(caps = [pause, pause])]
struct Lab;

implement!(Lab: SandboxProvider, Pause);

fn main() {}
