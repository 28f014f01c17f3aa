use zeitlich::prelude::*;

#[sandbox_slot(id = "storage", caps = [], features = [files])]
struct Storage;

#[tool]
async fn run(_shell: &Shell) {}

#[workflow(sandbox = Storage)]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.call("run", run::with()).await
}

fn main() {}
