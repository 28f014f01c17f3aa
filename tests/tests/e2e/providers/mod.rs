//! The sandbox providers.

mod fake;

use zeitlich::sandbox::{Sandbox, SandboxOptions, SandboxProvider, SandboxRequest};

fn request() -> SandboxRequest {
    SandboxRequest::new(SandboxOptions::new())
}

async fn create(provider: &impl SandboxProvider) -> Sandbox {
    provider.create(&request()).await.unwrap()
}

/// The output of a script that must succeed.
async fn stdout(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.shell().unwrap().exec(script).await.unwrap();
    assert_eq!(output.exit_code, 0, "{script}: {output:?}");
    output.stdout
}
