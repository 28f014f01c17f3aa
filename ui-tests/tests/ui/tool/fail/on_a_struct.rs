use zeitlich::prelude::*;

#[tool]
struct LookUp;

fn main() {}
