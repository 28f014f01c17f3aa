use zeitlich::prelude::*;

#[sandbox_provider(caps = [])]
struct Lab;

fn main() {}
