//! The credentials that AWS's own search finds.

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use tokio::sync::Mutex;

/// How long credentials are used before they are looked up again.
const CREDENTIALS_LIFETIME: Duration = Duration::from_secs(300);
/// How long before their expiry they are replaced.
const EXPIRY_MARGIN: Duration = Duration::from_secs(60);

/// Credentials, with the time until which they serve. The lock lets one request renew them for all.
#[derive(Default)]
pub(crate) struct CredentialsCache(Mutex<Option<(Credentials, SystemTime)>>);

impl CredentialsCache {
    pub(crate) async fn get(&self, config: &SdkConfig) -> Result<Credentials, CredentialsError> {
        let mut kept = self.0.lock().await;
        if let Some((credentials, _)) = kept.as_ref().filter(|(_, end)| SystemTime::now() < *end) {
            return Ok(credentials.clone());
        }
        let provider = config.credentials_provider();
        let provider = provider.ok_or_else(CredentialsError::not_loaded_no_source)?;
        let credentials = provider.provide_credentials().await?;
        let latest = SystemTime::now() + CREDENTIALS_LIFETIME;
        let end = credentials.expiry().and_then(|expiry| expiry.checked_sub(EXPIRY_MARGIN));
        *kept = Some((credentials.clone(), end.map_or(latest, |end| end.min(latest))));
        Ok(credentials)
    }
}

/// Whether the source of the credentials failed, rather than being missing or wrongly set up.
pub(crate) fn is_transient(error: &CredentialsError) -> bool {
    matches!(error, CredentialsError::ProviderTimedOut(_) | CredentialsError::ProviderError(_))
}
