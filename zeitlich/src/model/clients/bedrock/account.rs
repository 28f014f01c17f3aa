//! Finding the region and the credentials, and signing with them.

use std::time::SystemTime;

use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::OnceCell;

use crate::model::http::{CloudAccount, misconfigured};
use crate::model::{ModelError, ModelErrorKind};
use crate::util::aws::{self, CredentialsCache};
use crate::util::error_chain::causes;

pub(super) enum Account {
    Fixed {
        region: String,
        credentials: Option<Credentials>,
    },
    /// Whatever the process finds, on first use.
    Ambient(Box<AmbientAccount>),
}

#[derive(Default)]
pub(super) struct AmbientAccount {
    config: OnceCell<SdkConfig>,
    credentials: CredentialsCache,
}

impl Account {
    pub(super) fn fixed(region: String, key: Option<(&str, &str, Option<&str>)>) -> Self {
        let credentials = key.map(|(id, secret, token)| {
            Credentials::new(id, secret, token.map(str::to_owned), None, "zeitlich")
        });
        Self::Fixed { region, credentials }
    }

    /// It becomes a part of the host's name.
    async fn region(&self) -> Result<&str, ModelError> {
        let region = match self {
            Self::Fixed { region, .. } => region,
            Self::Ambient(found) => found.config().await.region().map_or("", AsRef::as_ref),
        };
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        if region.is_empty() || !region.bytes().all(is_plain) {
            let problem = "bedrock has no valid region; set AWS_REGION to one such as us-east-1";
            return Err(misconfigured(problem.to_owned()));
        }
        Ok(region)
    }
}

impl AmbientAccount {
    async fn config(&self) -> &SdkConfig {
        self.config.get_or_init(|| aws_config::load_defaults(BehaviorVersion::latest())).await
    }

    async fn credentials(&self) -> Result<Credentials, CredentialsError> {
        self.credentials.get(self.config().await).await
    }
}

#[async_trait::async_trait]
impl CloudAccount for Account {
    async fn base_url(&self) -> Result<String, ModelError> {
        let region = self.region().await?;
        let country = if region.starts_with("cn-") { ".cn" } else { "" };
        Ok(format!("https://bedrock-runtime.{region}.amazonaws.com{country}"))
    }

    async fn sign(&self, url: &Url, body: &[u8]) -> Result<HeaderMap, ModelError> {
        let region = self.region().await?;
        let credentials = match self {
            Self::Fixed { credentials: None, .. } => return Ok(HeaderMap::new()),
            Self::Fixed { credentials: Some(credentials), .. } => credentials.clone(),
            Self::Ambient(found) => found.credentials().await.map_err(no_credentials)?,
        };
        signature(credentials, region, url, body).map_err(|why| {
            misconfigured(format!("a request to bedrock cannot be signed: {why}; check the keys"))
        })
    }
}

fn signature(
    credentials: Credentials,
    region: &str,
    url: &Url,
    body: &[u8],
) -> Result<HeaderMap, Box<dyn std::error::Error>> {
    // The signer panics on a value that no header can hold.
    for text in [credentials.access_key_id(), credentials.session_token().unwrap_or_default()] {
        HeaderValue::try_from(text)?.to_str()?;
    }
    let identity = credentials.into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("bedrock")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()?;
    let request =
        SignableRequest::new("POST", url.as_str(), [].into_iter(), SignableBody::Bytes(body))?;
    let (instructions, _) = sign(request, &params.into())?.into_parts();
    let mut headers = HeaderMap::new();
    for (name, value) in instructions.headers() {
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(name != "x-amz-date");
        headers.insert(HeaderName::try_from(name)?, value);
    }
    Ok(headers)
}

fn no_credentials(error: CredentialsError) -> ModelError {
    let kind = if aws::is_transient(&error) {
        ModelErrorKind::Unreachable
    } else {
        ModelErrorKind::Configuration
    };
    let message = format!(
        "there are no credentials for bedrock: {}; set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or \
         AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        causes(&error).replace(char::is_control, " ")
    );
    ModelError::new(kind, message)
}
