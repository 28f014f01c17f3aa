//! What the macros accept, and the errors they give.
//!
//! A file in `<macro>/fail/` makes one mistake, and the `.stderr` file beside it pins the error.
//! The cases in `<macro>/pass/` are modules of this binary.

#![cfg(test)]

mod agent {
    mod pass;
}
mod sandbox_provider {
    mod pass;
}
mod sandbox_slot {
    mod pass;
}
mod subagent {
    mod pass;
}
mod tool {
    mod pass;
}
mod workflow {
    mod pass;
}

mod capability_page;
mod errors;
mod foreign;
mod matrix;
mod public_api;
