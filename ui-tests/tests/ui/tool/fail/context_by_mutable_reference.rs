use zeitlich::prelude::*;

#[tool]
async fn rename(_customer: &mut Context<String>) {}

fn main() {}
