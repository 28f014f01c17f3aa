//! The cold tier in S3: `PREFIX/n-NAMESPACE/t-THREAD/VERSION.json.gz`.

use std::fmt::Display;
use std::io::{self, Read};
use std::time::Duration;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use sha2::{Digest, Sha256};

use super::cold::ColdTier;
use super::fields::damaged;
use super::options::Archive;
use crate::store::{Result, ThreadKey};
use crate::types::{StoreError, StoreErrorKind};
use crate::util::text::{escaped, hex};

const SUFFIX: &str = ".json.gz";
const MAX_PLAIN_NAME: usize = 128;

pub(super) struct Bucket {
    objects: AmazonS3,
    prefix: Path,
    url: String,
}

impl Bucket {
    pub(super) fn open(Archive { url, settings }: Archive) -> Result<Self> {
        let invalid = |why: &dyn Display| {
            StoreError::new(
                StoreErrorKind::Configuration,
                format_args!("the archive `{url}` {why}"),
            )
        };
        let place =
            url.strip_prefix("s3://").ok_or_else(|| invalid(&"is not s3://BUCKET/PREFIX"))?;
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        // Steps keep trying by themselves, and a caller wants a prompt error.
        let retry = RetryConfig {
            max_retries: 3,
            retry_timeout: Duration::from_secs(10),
            ..Default::default()
        };
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
        for (name, value) in settings {
            let key =
                name.parse().map_err(|_| invalid(&format_args!("has no setting `{name}`")))?;
            builder = builder.with_config(key, value);
        }
        let objects =
            builder.build().map_err(|why| invalid(&format_args!("cannot be used: {why}")))?;
        Ok(Self { objects, prefix: Path::from(prefix), url })
    }

    fn directory(&self, thread: &ThreadKey) -> Path {
        self.prefix
            .clone()
            .join(segment('n', &thread.namespace))
            .join(segment('t', thread.id.as_str()))
    }

    fn object(&self, thread: &ThreadKey, version: u64) -> Path {
        self.directory(thread).join(format!("{version}{SUFFIX}"))
    }

    fn explain(&self, error: &object_store::Error) -> StoreError {
        let fix = "check that it is reachable, and check the bucket and the AWS_* variables";
        let message = format_args!("the archive `{}` cannot be used ({error}); {fix}", self.url);
        StoreError::new(StoreErrorKind::Unavailable, message)
    }
}

#[async_trait::async_trait]
impl ColdTier for Bucket {
    async fn put(&self, thread: &ThreadKey, version: u64, json: Vec<u8>) -> Result<()> {
        let packed = read_all(GzEncoder::new(io::Cursor::new(json), Compression::fast())).await?;
        let put = self.objects.put(&self.object(thread, version), packed.into()).await;
        put.map(drop).map_err(|error| self.explain(&error))
    }

    async fn get(&self, thread: &ThreadKey, version: u64) -> Result<Option<Vec<u8>>> {
        match async { self.objects.get(&self.object(thread, version)).await?.bytes().await }.await {
            Ok(packed) => read_all(GzDecoder::new(io::Cursor::new(packed))).await.map(Some),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.explain(&error)),
        }
    }

    async fn versions(&self, thread: &ThreadKey) -> Result<Vec<u64>> {
        let listed = self.objects.list(Some(&self.directory(thread))).try_collect::<Vec<_>>().await;
        let listed = listed.map_err(|error| self.explain(&error))?;
        let version = |object: &Path| object.filename()?.strip_suffix(SUFFIX)?.parse().ok();
        Ok(listed.iter().filter_map(|object| version(&object.location)).collect())
    }

    async fn delete(&self, thread: &ThreadKey, version: u64) -> Result<()> {
        match self.objects.delete(&self.object(thread, version)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.explain(&error)),
        }
    }
}

/// Services limit the length of a key and of its segments, so an awkward name becomes its hash.
fn segment(kind: char, name: &str) -> String {
    if name.len() <= MAX_PLAIN_NAME && escaped(name) == name {
        return format!("{kind}-{name}");
    }
    format!("{kind}.{}", hex(&Sha256::digest(name)))
}

/// Packs or unpacks away from the async runtime's threads.
async fn read_all(mut from: impl Read + Send + 'static) -> Result<Vec<u8>> {
    let read = move || {
        let mut bytes = Vec::new();
        from.read_to_end(&mut bytes).map(|_| bytes)
    };
    tokio::task::spawn_blocking(read).await.map_err(damaged)?.map_err(damaged)
}
