use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

async fn stop(manager: &zeitlich::sandbox::SandboxManager<Basic>, id: &SandboxId) {
    let _ = manager.pause(id, None).await;
}

fn main() {}
