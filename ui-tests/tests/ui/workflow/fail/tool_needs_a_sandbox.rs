use zeitlich::prelude::*;

#[tool]
async fn run(_shell: &Shell) {}

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.call("run", run::with()).await
}

fn main() {}
