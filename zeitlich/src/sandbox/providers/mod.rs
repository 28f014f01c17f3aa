//! The built-in implementations of [`SandboxProvider`](super::SandboxProvider).

#[cfg(any(
    feature = "bedrock-code-interpreter",
    feature = "bedrock-runtime",
    feature = "daytona",
    feature = "e2b"
))]
pub(crate) mod hosted;
#[cfg(feature = "local")]
pub(crate) mod machine;
#[cfg(any(
    feature = "bedrock-code-interpreter",
    feature = "bedrock-runtime",
    feature = "daytona",
    feature = "e2b",
    feature = "local"
))]
pub(crate) mod script;
pub(super) mod virtual_files;
