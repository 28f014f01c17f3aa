//! Language models: the [`Model`] trait and the clients that implement it.

mod clients;
mod clock;
mod cooldown;
mod error;
mod fallback;
#[cfg(feature = "http-model")]
// Each client uses its own part of it.
#[cfg_attr(
    not(all(feature = "bedrock", feature = "gemini", feature = "openai")),
    allow(dead_code, unused_imports)
)]
mod http;
mod limited;
#[cfg(feature = "prices")]
mod list_prices;
mod memo;
mod price;
mod reply;
mod request;
mod settings;
mod tariff;

use std::sync::Arc;

#[cfg(feature = "anthropic")]
pub use clients::anthropic::{Anthropic, Thinking};
pub use clients::any_service::AnyService;
#[cfg(feature = "bedrock")]
pub use clients::bedrock::Bedrock;
#[cfg(feature = "http-model")]
pub use clients::custom::{HttpModel, PartialReply, Protocol, Target};
#[cfg(feature = "gemini")]
pub use clients::gemini::Gemini;
#[cfg(feature = "openai")]
pub use clients::openai::OpenAi;
#[cfg(feature = "openai-responses")]
pub use clients::responses::OpenAiResponses;
pub(crate) use clock::WorkClock;
pub use error::{ModelError, ModelErrorKind};
pub use fallback::Fallback;
#[cfg(feature = "http-model")]
pub use http::schema::SchemaStyle;
#[cfg(feature = "http-model")]
pub use http::token::TokenSource;
pub use limited::Limited;
pub(crate) use memo::Memo;
pub use price::Price;
pub(crate) use price::{Paid, Prices};
pub use reply::{Reply, StopReason};
pub use request::Request;
pub use settings::{Effort, ModelSettings};
pub(crate) use tariff::Tariff;

use crate::tool::ToolSpec;

/// A language model.
///
/// An implementation makes one attempt and reports how it went. The library retries, gives calls
/// their ids and keeps the thread valid.
pub trait Model: Send + Sync + 'static {
    /// The service and the model, such as `anthropic:claude-sonnet-5-6`.
    ///
    /// It is stored with each reply, and tells whose [`Part::Native`](crate::message::Part::Native)
    /// blocks those are.
    fn name(&self) -> &str;

    /// Says whether the model can be offered these tools. It is asked before a run starts.
    ///
    /// # Errors
    ///
    /// If a schema has no form that the service takes. The message names the tool and the field.
    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        let _ = tools;
        Ok(())
    }

    /// How many tokens of input the model takes, if that is known. A thread is compacted before it
    /// reaches them.
    fn context_window(&self) -> Option<u64> {
        None
    }

    /// One for each model that may write its replies.
    #[doc(hidden)]
    fn __tariffs(&self) -> Vec<Tariff<'_>> {
        vec![Tariff::of(self.name())]
    }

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

impl<M: Model> Model for Arc<M> {
    fn name(&self) -> &str {
        <M as Model>::name(self)
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        <M as Model>::check(self, tools)
    }

    fn context_window(&self) -> Option<u64> {
        <M as Model>::context_window(self)
    }

    fn __tariffs(&self) -> Vec<Tariff<'_>> {
        <M as Model>::__tariffs(self)
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        <M as Model>::reply(self, request).await
    }
}

/// [`Model`], usable behind a pointer.
#[async_trait::async_trait]
pub(crate) trait AnyModel: Send + Sync {
    fn name(&self) -> &str;
    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError>;
    fn context_window(&self) -> Option<u64>;
    fn tariffs(&self) -> Vec<Tariff<'_>>;
    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError>;
}

#[async_trait::async_trait]
impl<M: Model> AnyModel for M {
    fn name(&self) -> &str {
        Model::name(self)
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        Model::check(self, tools)
    }

    fn context_window(&self) -> Option<u64> {
        Model::context_window(self)
    }

    fn tariffs(&self) -> Vec<Tariff<'_>> {
        self.__tariffs()
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        Model::reply(self, request).await
    }
}
