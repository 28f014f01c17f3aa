use zeitlich::prelude::*;
use zeitlich_ui_tests::implement;

#[sandbox_provider(caps = ["pause"])]
struct Lab;

implement!(Lab: SandboxProvider, Pause);

fn main() {}
