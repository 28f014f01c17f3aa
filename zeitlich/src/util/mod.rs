//! Small helpers that know nothing of agents.

#[cfg(any(feature = "bedrock", feature = "s3"))]
pub(crate) mod aws;
pub(crate) mod descriptors;
#[cfg(any(feature = "local", feature = "tools"))]
pub(crate) mod diff;
#[cfg_attr(not(any(feature = "local", feature = "sqlite")), allow(dead_code))]
pub(crate) mod disk;
#[cfg(any(
    feature = "bedrock-code-interpreter",
    feature = "bedrock-runtime",
    feature = "daytona",
    feature = "e2b",
    feature = "http-model",
    feature = "s3"
))]
pub(crate) mod error_chain;
pub(crate) mod json;
pub(crate) mod lossless;
pub(crate) mod random;
#[cfg(any(feature = "local", feature = "sqlite"))]
pub(crate) mod reserved;
#[cfg(any(feature = "daytona", feature = "e2b", feature = "http-model", feature = "mcp"))]
pub(crate) mod retry_after;
#[cfg(any(feature = "daytona", feature = "e2b", feature = "http-model", feature = "mcp"))]
pub(crate) mod secrets;
pub(crate) mod source;
pub(crate) mod sync;
pub(crate) mod text;
pub(crate) mod time;
#[cfg(feature = "redis")]
pub(crate) mod tls;
#[cfg(any(feature = "local", feature = "mcp"))]
pub(crate) mod watchdog;
#[cfg(any(feature = "cli", feature = "mcp"))]
pub(crate) mod wildcard;
