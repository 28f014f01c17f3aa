//! Credentials that expire.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::misconfigured;
use crate::model::{ModelError, ModelErrorKind};
use crate::util::error_chain::causes;
use crate::util::text::excerpt;

const TIME_LIMIT: Duration = Duration::from_secs(60);

type Fetch =
    dyn Fn() -> BoxFuture<'static, Result<String, Box<dyn Error + Send + Sync>>> + Send + Sync;

/// Where a client gets a token that expires, such as one of Microsoft Entra or of Google Cloud.
///
/// ```
/// use zeitlich::model::{OpenAi, TokenSource};
///
/// let source = TokenSource::new(|| async { std::fs::read_to_string("/run/secrets/token") });
/// let model = OpenAi::azure("my-gpt", "https://RESOURCE.openai.azure.com", "").token_source(source);
/// ```
#[derive(Clone)]
pub struct TokenSource(Arc<Fetch>);

impl TokenSource {
    /// Calls `fetch` before each request, so it should keep a token for as long as that holds. The
    /// credentials of the vendors' crates do.
    ///
    /// An error, or a minute without an answer, counts as a service that cannot be reached. The
    /// error's message is shown and stored, so it must hold no secret.
    pub fn new<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Into<Box<dyn Error + Send + Sync>> + 'static,
    {
        Self(Arc::new(move || fetch().map_err(Into::into).boxed()))
    }

    /// Google's application default credentials: the file in `GOOGLE_APPLICATION_CREDENTIALS`, the
    /// sign-in of `gcloud`, or the service account of the machine.
    #[cfg(feature = "vertex")]
    pub fn google() -> Self {
        let provider = Arc::new(tokio::sync::OnceCell::new());
        Self::new(move || {
            let provider = Arc::clone(&provider);
            async move {
                let provider = provider.get_or_try_init(gcp_auth::provider).await?;
                let token = provider.token(&["https://www.googleapis.com/auth/cloud-platform"]);
                Ok::<_, gcp_auth::Error>(token.await?.as_str().to_owned())
            }
        })
    }

    /// The token, bare in `key_header` or else as a bearer's.
    pub(super) async fn header(
        &self,
        service: &str,
        key_header: Option<&str>,
    ) -> Result<HeaderMap, ModelError> {
        let token = tokio::time::timeout(TIME_LIMIT, self.0()).await;
        let token = token.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
            let why = excerpt(&causes(&*error), 1000).replace(char::is_control, " ");
            let message = format!("there is no token for {service}: {why}; check its credentials");
            ModelError::new(ModelErrorKind::Unreachable, message)
        })?;
        let (name, value) = match key_header {
            Some(name) => (HeaderName::try_from(name).ok(), token.trim().to_owned()),
            None => (Some(AUTHORIZATION), format!("Bearer {}", token.trim())),
        };
        let header = name.zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = header.filter(|_| !token.trim().is_empty()).ok_or_else(|| {
            misconfigured(format!(
                "the token for {service} is empty, or does not fit a header; check the token source"
            ))
        })?;
        value.set_sensitive(true);
        Ok(HeaderMap::from_iter([(name, value)]))
    }
}

impl fmt::Debug for TokenSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenSource").finish_non_exhaustive()
    }
}
