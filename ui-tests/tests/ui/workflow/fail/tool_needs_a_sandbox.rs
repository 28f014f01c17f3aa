use zeitlich::prelude::*;

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.call("write", FileWrite::with("a".into(), "b".into())).await.map(drop)
}

fn main() {}
