use zeitlich::prelude::*;

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.sleep_until("nap", std::time::SystemTime::now()).await
}

fn main() {}
