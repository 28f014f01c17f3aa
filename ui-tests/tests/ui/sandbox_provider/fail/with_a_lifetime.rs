use zeitlich::prelude::*;

#[sandbox_provider(caps = [])]
struct Lab<'a>(&'a str);

fn main() {}
