use zeitlich::prelude::*;

#[sandbox_slot]
struct Lab;

fn main() {}
