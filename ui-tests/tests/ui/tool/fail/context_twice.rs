use zeitlich::prelude::*;

#[tool]
async fn greet(_name: &Context<String>, _id: &Context<u32>) {}

fn main() {}
