use zeitlich::prelude::*;

#[tool(by_caller)]
async fn locate(_visits: &mut State<u32>) {}

fn main() {}
