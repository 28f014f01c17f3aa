use std::fmt;

/// A failed tool call. The model reads the message, and the run goes on.
///
/// Any error converts to it with `?`, which is why it does not implement `std::error::Error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolError {
    message: String,
    transient: bool,
}

impl ToolError {
    /// An error that tells the model what went wrong and what to do instead.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), transient: false }
    }

    /// An error after which the call is tried again, with the same idempotency key.
    ///
    /// The model reads the message only when the retries are spent.
    pub fn transient(message: impl fmt::Display) -> Self {
        Self { transient: true, ..Self::new(message) }
    }

    /// Whether the call is tried again.
    pub fn is_transient(&self) -> bool {
        self.transient
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}
