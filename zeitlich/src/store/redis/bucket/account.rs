//! Finding the region, the endpoint and the credentials as other AWS tools do.

use std::fmt;
use std::sync::Arc;

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig, imds};
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting, AwsCredential};

use crate::util::aws::CredentialsCache;

/// Whether a setting names credentials, which then replace those of the process.
pub(super) fn is_chosen_by(setting: Setting) -> bool {
    matches!(
        setting,
        Setting::AccessKeyId
            | Setting::SecretAccessKey
            | Setting::Token
            | Setting::WebIdentityTokenFile
            | Setting::RoleArn
            | Setting::ContainerCredentialsRelativeUri
            | Setting::ContainerCredentialsFullUri
    )
}

/// Adds what the variables and the settings have left open. It makes no request.
pub(super) async fn complete(
    mut builder: AmazonS3Builder,
    has_own_account: bool,
) -> Result<AmazonS3Builder, String> {
    // The SDK's own search would ask the metadata service, which is slow to fail outside AWS.
    let region = match builder.get_config_value(&Setting::Region) {
        Some(region) => Some(Region::new(region)),
        None => ProvideRegion::region(&ProfileFileRegionProvider::new()).await,
    };
    let region = region.unwrap_or(Region::from_static("us-east-1"));
    builder = builder.with_region(region.as_ref());
    if has_own_account {
        return Ok(builder);
    }
    let mut chain = DefaultCredentialsChain::builder().region(region.clone());
    if let Some(endpoint) = builder.get_config_value(&Setting::MetadataEndpoint) {
        let client = imds::Client::builder().endpoint(endpoint);
        let client =
            client.map_err(|why| format!("has an invalid AWS_METADATA_ENDPOINT: {why}"))?;
        chain = chain.imds_client(client.build());
    }
    let chain = chain.build().await;
    let loader = aws_config::defaults(BehaviorVersion::latest()).region(region);
    let config = loader.credentials_provider(chain).load().await;
    if let (None, Some(url)) = (builder.get_config_value(&Setting::Endpoint), config.endpoint_url())
    {
        builder = builder.with_endpoint(url);
    }
    Ok(builder.with_credentials(Arc::new(Ambient { config, cache: CredentialsCache::default() })))
}

/// Whatever credentials the process finds.
struct Ambient {
    config: SdkConfig,
    cache: CredentialsCache,
}

#[async_trait::async_trait]
impl CredentialProvider for Ambient {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let found = self.cache.get(&self.config).await;
        let found = found
            .map_err(|why| object_store::Error::Generic { store: "S3", source: why.into() })?;
        Ok(Arc::new(AwsCredential {
            key_id: found.access_key_id().to_owned(),
            secret_key: found.secret_access_key().to_owned(),
            token: found.session_token().map(str::to_owned),
        }))
    }
}

impl fmt::Debug for Ambient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ambient").finish_non_exhaustive()
    }
}
