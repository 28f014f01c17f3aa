use zeitlich::prelude::*;

#[workflow]
async fn settle(cents: u64) -> Result<u64, FlowError> {
    Ok(cents)
}

fn main() {}
