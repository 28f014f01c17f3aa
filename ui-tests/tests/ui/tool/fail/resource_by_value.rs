use zeitlich::prelude::*;

struct Pool;

#[tool]
async fn look_up(_pool: Resource<Pool>) {}

fn main() {}
