use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Basic { mode: fork, shutdown: pause, checkpoint: latest },
    }
}

fn main() {
    let _ = Coder;
}
