use crate::types::{Access, Features};

/// What a tool needs of its agent's sandbox and state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub(crate) features: Features,
    pub(crate) sandbox: Access,
    pub(crate) state: Access,
}

impl Needs {
    /// Neither a sandbox nor a state.
    pub const NOTHING: Self =
        Self { features: Features::NONE, sandbox: Access::None, state: Access::None };

    /// A sandbox with these features.
    pub const fn sandbox(features: Features, access: Access) -> Self {
        Self { features, sandbox: access.and(Access::Read), state: Access::None }
    }

    /// The agent's state.
    pub const fn state(access: Access) -> Self {
        Self { state: access, ..Self::NOTHING }
    }

    /// The needs of both.
    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        Self {
            features: self.features.and(other.features),
            sandbox: self.sandbox.and(other.sandbox),
            state: self.state.and(other.state),
        }
    }

    pub(crate) const fn has_sandbox(self) -> bool {
        !matches!(self.sandbox, Access::None)
    }
}
