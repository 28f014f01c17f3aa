use zeitlich::prelude::*;

struct Lab;

#[sandbox_provider(caps = [])]
impl Lab {}

fn main() {}
