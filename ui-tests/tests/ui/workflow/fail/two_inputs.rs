use zeitlich::prelude::*;

#[workflow]
async fn settle(_flow: &Flow, cents: u64, tip: u64) -> Result<u64, FlowError> {
    Ok(cents + tip)
}

fn main() {}
