//! What every engine does in the same way: a round with its commit, a call of a subagent, and
//! keeping a run with its files.

mod child;
mod commit;
pub(super) mod home;
pub(super) mod machine;
mod round;

pub(super) use child::{ChildStep, advance_child, forward_decisions};
pub(super) use commit::{RoundEnd, Writer, commit_round};
#[cfg(feature = "temporal")]
pub(super) use round::Round;
