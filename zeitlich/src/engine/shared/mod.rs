//! What every engine does in the same way: a round with its commit, and a call of a subagent.

mod child;
mod commit;
mod round;

pub(super) use child::{ChildStep, advance_child, forward_decisions};
pub(super) use commit::{RoundEnd, Writer, commit_round};
#[cfg(feature = "temporal")]
pub(super) use round::Round;
