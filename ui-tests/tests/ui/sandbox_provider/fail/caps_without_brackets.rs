use zeitlich::prelude::*;
use zeitlich_ui_tests::implement;

#[sandbox_provider(caps = pause, resume)]
struct Lab;

implement!(Lab: SandboxProvider, Pause, Resume);

fn main() {}
