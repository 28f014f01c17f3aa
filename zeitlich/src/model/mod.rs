//! Language models: the [`Model`] trait and the clients that implement it.

#[cfg(feature = "anthropic")]
mod anthropic;
mod error;
#[cfg(feature = "openai")]
mod openai;
mod reply;
mod request;
#[cfg(any(feature = "anthropic", feature = "openai"))]
mod service;
#[cfg(any(feature = "anthropic", feature = "openai"))]
mod wire;

#[cfg(feature = "anthropic")]
pub use anthropic::{Anthropic, Thinking};
pub use error::{ModelError, ModelErrorKind};
#[cfg(feature = "openai")]
pub use openai::OpenAi;
pub use reply::{Reply, StopReason};
pub use request::Request;
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub use service::AnyService;

/// A language model.
///
/// An implementation makes one attempt and reports how it went. The library retries, gives calls
/// their ids and keeps the thread valid.
pub trait Model: Send + Sync + 'static {
    /// The service and the model, such as `anthropic:claude-sonnet-4-5`.
    ///
    /// It is stored with each reply, and tells whose [`Part::Native`](crate::message::Part::Native)
    /// blocks those are.
    fn name(&self) -> &str;

    /// Asks for the next reply, passing text to [`Request::stream_text`] as it arrives.
    ///
    /// Dropping the future abandons the request.
    ///
    /// # Errors
    ///
    /// If no whole reply arrived. A stream that ends early is [`ModelErrorKind::Transient`].
    fn reply(&self, request: Request<'_>)
    -> impl Future<Output = Result<Reply, ModelError>> + Send;
}

/// [`Model`], usable behind a pointer.
#[async_trait::async_trait]
pub(crate) trait AnyModel: Send + Sync {
    fn name(&self) -> &str;
    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError>;
}

#[async_trait::async_trait]
impl<M: Model> AnyModel for M {
    fn name(&self) -> &str {
        Model::name(self)
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        Model::reply(self, request).await
    }
}
