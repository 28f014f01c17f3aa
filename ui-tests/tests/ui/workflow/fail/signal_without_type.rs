use zeitlich::prelude::*;

#[workflow(signals = [booked])]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.sleep("nap", std::time::Duration::ZERO).await
}

fn main() {}
