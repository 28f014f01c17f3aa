use zeitlich::prelude::*;

agent! {
    Support {
        system: |_run, call| format!("You work for {}.", call.namespace()),
    }
}

fn main() {
    let _ = Support;
}
