//! Sandboxes at Amazon Bedrock AgentCore, and what its two providers share.

#[cfg(feature = "bedrock-code-interpreter")]
mod interpreter;
#[cfg(feature = "bedrock-runtime")]
mod runtime;

use std::error::Error;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_bedrockagentcore::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_bedrockagentcore::{Client, config};
#[cfg(feature = "bedrock-code-interpreter")]
pub use interpreter::BedrockCodeInterpreter;
#[cfg(feature = "bedrock-runtime")]
pub use runtime::BedrockRuntime;
use tokio::sync::OnceCell;

use super::attempt::{Attempt, AttemptError, Service};
use super::misconfigured;
use crate::util::error_chain::causes;

/// Each error with its status, which one that comes within a stream does not state.
const STATUSES: [(&str, u16); 9] = [
    ("ValidationException", 400),
    ("UnauthorizedException", 401),
    ("ServiceQuotaExceededException", 402),
    ("AccessDeniedException", 403),
    ("ResourceNotFoundException", 404),
    ("ConflictException", 409),
    ("RuntimeClientError", 424),
    ("ThrottlingException", 429),
    ("InternalServerException", 500),
];

const IF_DENIED: &str = "check the AWS credentials, and that they may use `bedrock-agentcore`";

/// The SDK's client, which is made when it is first needed.
#[derive(Clone, Default)]
struct Aws {
    config: Arc<OnceCell<SdkConfig>>,
    client: Arc<OnceCell<Client>>,
}

impl Aws {
    fn with(config: &SdkConfig) -> Self {
        Self { config: Arc::new(config.clone().into()), client: Arc::default() }
    }

    async fn config(&self) -> &SdkConfig {
        let load = || Box::pin(aws_config::load_defaults(BehaviorVersion::latest()));
        self.config.get_or_init(load).await
    }

    async fn client(&self) -> Attempt<&Client> {
        let make = || async {
            let shared = self.config().await;
            if shared.region().is_none() {
                return Err(misconfigured("Bedrock AgentCore needs a region; set AWS_REGION"));
            }
            // A command may be silent for minutes, and the SDK does not retry what a stream says.
            let timeouts = TimeoutConfig::disabled().into_builder();
            let config = config::Builder::from(shared)
                .behavior_version(shared.behavior_version().unwrap_or_else(BehaviorVersion::latest))
                .timeout_config(timeouts.connect_timeout(Duration::from_secs(10)).build())
                .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
                .retry_config(RetryConfig::disabled());
            Ok(Client::from_conf(config.build()))
        };
        Ok(self.client.get_or_try_init(make).await?)
    }
}

/// A name of 33 to 100 characters, as sessions and idempotency tokens need.
fn long_name(key: &str) -> String {
    format!("zeitlich-{key}-{}", "0".repeat(23_usize.saturating_sub(key.len()).max(1)))
}

fn lacks_credentials(error: &(dyn Error + 'static)) -> bool {
    let mut chain = std::iter::successors(Some(error), |&error| error.source());
    matches!(
        chain.find_map(|it| it.downcast_ref()),
        Some(CredentialsError::CredentialsNotLoaded(_))
    )
}

impl Service {
    fn failed_call<E>(&self, error: SdkError<E>) -> AttemptError
    where
        E: Error + ProvideErrorMetadata + 'static,
    {
        let status = error.raw_response().map(|it| it.status().as_u16()).filter(|it| *it >= 300);
        self.failed(error, status)
    }

    fn failed<E, R>(&self, error: SdkError<E, R>, status: Option<u16>) -> AttemptError
    where
        E: Error + ProvideErrorMetadata + 'static,
        R: Debug + 'static,
    {
        let said = match &error {
            SdkError::ServiceError(refusal) => refusal.err().to_string(),
            _ if lacks_credentials(&error) => {
                return misconfigured(format_args!(
                    "found no AWS credentials for {}; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and \
                     AWS_SECRET_ACCESS_KEY",
                    self.name
                ))
                .into();
            }
            // The request was never sent.
            SdkError::DispatchFailure(it)
                if it.is_other() && causes(&error).contains("credential") =>
            {
                let (name, causes) = (self.name, causes(&error));
                return misconfigured(format!("cannot call {name}: {causes}; {IF_DENIED}")).into();
            }
            SdkError::ConstructionFailure(_) => {
                let (name, causes) = (self.name, causes(&error));
                return misconfigured(format!(
                    "cannot call {name}: {causes}; {}",
                    self.if_not_found
                ))
                .into();
            }
            _ => return self.unreachable(None, &error),
        };
        // An error in a stream has no code, but its text starts with its name.
        let known = STATUSES.iter().find(|(name, _)| said.starts_with(name));
        let code = known.map(|(name, _)| *name).or(error.code()).unwrap_or_default();
        let status = status.or(known.map(|(_, status)| *status)).unwrap_or(500);
        let is_transient = (code == "RetryableConflictException").then_some(true);
        let refused = self.refused(status, code, error.message().unwrap_or_default(), is_transient);
        AttemptError { status: refused.status.filter(|_| !code.is_empty()), ..refused }
    }
}
