use zeitlich::prelude::*;

#[sandbox_provider(caps = [])]
struct Lab;

#[async_trait::async_trait]
impl SandboxProvider for Lab {
    async fn create(&self, _: &SandboxRequest) -> Result<Sandbox, SandboxError> {
        todo!()
    }

    async fn get(&self, _: &SandboxId) -> Result<Sandbox, SandboxError> {
        todo!()
    }

    async fn destroy(&self, _: &SandboxId) -> Result<(), SandboxError> {
        todo!()
    }
}

fn main() {}
