use zeitlich::prelude::*;

#[workflow]
async fn settle(_flow: &Flow) -> u64 {
    1
}

fn main() {}
