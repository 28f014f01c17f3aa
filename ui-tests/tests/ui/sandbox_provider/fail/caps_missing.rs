use zeitlich::prelude::*;
use zeitlich_ui_tests::implement;

#[sandbox_provider]
struct Lab;

implement!(Lab: SandboxProvider);

fn main() {}
