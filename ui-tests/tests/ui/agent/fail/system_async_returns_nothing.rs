use zeitlich::prelude::*;

agent! {
    Support {
        system: async |run| { run.run_id(); },
    }
}

fn main() {
    let _ = Support;
}
