use std::error::Error;
use std::fmt::{self, Display};

use crate::util::source::Source;

/// Why a server cannot be used. The message names the cause, and holds no key.
#[derive(Clone)]
pub struct McpError {
    kind: McpErrorKind,
    message: String,
    source: Source,
}

/// The kinds of [`McpError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum McpErrorKind {
    /// Its settings, or the file that holds them, are wrong.
    Configuration,
    /// It cannot be started or reached, or does not answer as an MCP server.
    Unavailable,
}

impl McpError {
    pub(super) fn new(kind: McpErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), source: Source::default() }
    }

    /// `source` must hold no key.
    pub(super) fn with_source(self, source: impl Error + Send + Sync + 'static) -> Self {
        Self { source: Source::new(source), ..self }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> McpErrorKind {
        self.kind
    }
}

impl Display for McpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for McpError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.get()
    }
}

/// The same as `Display`, since this is what a `main` that returns it prints.
impl fmt::Debug for McpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// The first cause of all. The client's layers above it mostly name its own types.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError;

    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(inner)) => root_cause(inner),
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            "it refused access; check the `Authorization` header".to_owned()
        }
        _ => error.source().map_or_else(|| error.to_string(), root_cause),
    }
}
