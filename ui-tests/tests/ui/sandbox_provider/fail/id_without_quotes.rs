use zeitlich::prelude::*;
use zeitlich_ui_tests::implement;

#[sandbox_provider(caps = [], id = lab)]
struct Lab;

implement!(Lab: SandboxProvider);

fn main() {}
