use zeitlich::prelude::*;

#[sandbox_slot(caps = [])]
struct Anywhere;

fn main() {
    zeitlich::sandbox::SandboxManager::new(Anywhere);
}
