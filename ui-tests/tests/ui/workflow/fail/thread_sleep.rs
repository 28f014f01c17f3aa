use zeitlich::prelude::*;

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    std::thread::sleep(std::time::Duration::from_secs(1));
    flow.sleep("nap", std::time::Duration::ZERO).await
}

fn main() {}
