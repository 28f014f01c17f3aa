use std::error::Error;
use std::fmt::{self, Display};
use std::time::Duration;

use reqwest::StatusCode;

use crate::util::source::Source;

/// Why a server cannot be used. The message names the cause, and holds no key.
#[derive(Clone)]
pub struct McpError {
    kind: McpErrorKind,
    message: String,
    source: Source,
    sign_in_url: Option<String>,
    pub(super) refusal: Option<Box<Refusal>>,
}

/// The kinds of [`McpError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum McpErrorKind {
    /// Its settings, or the file that holds them, are wrong.
    Configuration,
    /// It cannot be started or reached, or does not answer as an MCP server.
    Unavailable,
    /// Somebody has to sign in first, at [`McpError::sign_in_url`].
    SignIn,
    /// The address that a browser came back to belongs to no open sign-in of that caller.
    UnknownSignIn,
    /// The authorization server, or the person who signed in, has refused.
    Denied,
}

/// An HTTP answer that is no success.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// The header `WWW-Authenticate`.
    pub(super) challenge: Option<String>,
    pub(super) retry_after: Option<Duration>,
    /// The start of its body, without keys.
    pub(super) words: String,
}

impl Refusal {
    /// Whether it is about the caller, and so says nothing of the request or the session.
    pub(super) fn is_of_caller(&self) -> bool {
        matches!(self.status.as_u16(), 401 | 403 | 429)
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.words.is_empty() { "" } else { ": " };
        write!(f, "HTTP {}{colon}{}", self.status, self.words)
    }
}

impl McpError {
    pub(super) fn new(kind: McpErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self { kind, message, source: Source::default(), sign_in_url: None, refusal: None }
    }

    /// The message leaves the address out, since messages go to logs.
    pub(super) fn sign_in(server: &str, url: String) -> Self {
        let message = format_args!("the MCP server `{server}` needs a sign-in");
        Self { sign_in_url: Some(url), ..Self::new(McpErrorKind::SignIn, message) }
    }

    pub(super) fn with_refusal(self, refusal: Option<Refusal>) -> Self {
        Self { refusal: refusal.map(Box::new), ..self }
    }

    /// `source` must hold no key.
    pub(super) fn with_source(self, source: impl Error + Send + Sync + 'static) -> Self {
        Self { source: Source::new(source), ..self }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> McpErrorKind {
        self.kind
    }

    /// Where to sign in, if the kind is [`McpErrorKind::SignIn`].
    pub fn sign_in_url(&self) -> Option<&str> {
        self.sign_in_url.as_deref()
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
    error.source().map_or_else(|| error.to_string(), root_cause)
}
