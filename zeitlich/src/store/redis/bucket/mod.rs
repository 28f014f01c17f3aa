//! The cold tier in S3: `PREFIX/n-NAMESPACE/t-THREAD/VERSION.json.gz`.

mod account;
mod refusal;

use std::fmt::Display;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use sha2::{Digest, Sha256};

use super::fields::damaged;
use super::options::Archive;
use super::tier::{ColdTier, Folder, Version};
use crate::store::{Result, ThreadKey};
use crate::types::{StoreError, StoreErrorKind};
use crate::util::sync::blocking;
use crate::util::text::{escaped, hex};

const SUFFIX: &str = ".json.gz";
/// The object, beside a namespace's folders, that holds the id of their store.
const OWNER: &str = "owner";
const MAX_PLAIN_NAME: usize = 128;

pub(super) struct Bucket {
    objects: AmazonS3,
    prefix: Path,
    url: String,
}

impl Bucket {
    /// Fails unless the bucket can be listed.
    pub(super) async fn open(Archive { url, settings, .. }: Archive) -> Result<Self> {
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
        let mut has_own_account = false;
        for (name, value) in settings {
            let key =
                name.parse().map_err(|_| invalid(&format_args!("has no setting `{name}`")))?;
            has_own_account |= account::is_chosen_by(key);
            builder = builder.with_config(key, value);
        }
        // Boxed, since the future is large.
        let builder = Box::pin(account::complete(builder, has_own_account)).await;
        let builder = builder.map_err(|why| invalid(&why))?.with_http_connector(refusal::Connector);
        let objects =
            builder.build().map_err(|why| invalid(&format_args!("cannot be used: {why}")))?;
        let url = url.trim_end_matches('/').to_owned();
        let bucket = Self { objects, prefix: Path::from(prefix), url };
        bucket.below(&bucket.prefix.clone().join("nothing")).await?;
        Ok(bucket)
    }

    fn namespace(&self, namespace: &str) -> Path {
        self.prefix.clone().join(segment('n', namespace))
    }

    fn directory(&self, folder: &Folder) -> Path {
        self.namespace(&folder.namespace).join(folder.name.as_str())
    }

    fn object(&self, folder: &Folder, version: u64) -> Path {
        self.directory(folder).join(format!("{version}{SUFFIX}"))
    }

    async fn below(&self, directory: &Path) -> Result<Vec<ObjectMeta>> {
        let listed = self.objects.list(Some(directory)).try_collect().await;
        listed.map_err(|error| refusal::explain(&self.url, &error))
    }

    async fn read(&self, object: &Path) -> Result<Option<Vec<u8>>> {
        match async { self.objects.get(object).await?.bytes().await }.await {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(refusal::explain(&self.url, &error)),
        }
    }

    async fn write(&self, object: &Path, bytes: Vec<u8>) -> Result<()> {
        let put = self.objects.put(object, bytes.into()).await;
        put.map(drop).map_err(|error| refusal::explain(&self.url, &error))
    }
}

#[async_trait::async_trait]
impl ColdTier for Bucket {
    fn url(&self) -> &str {
        &self.url
    }

    fn folder(&self, thread: &ThreadKey) -> Folder {
        Folder { namespace: Arc::clone(&thread.namespace), name: segment('t', thread.id.as_str()) }
    }

    async fn put(&self, folder: &Folder, version: u64, json: Vec<u8>) -> Result<()> {
        let packed = read_all(GzEncoder::new(io::Cursor::new(json), Compression::fast())).await?;
        self.write(&self.object(folder, version), packed).await
    }

    async fn get(&self, folder: &Folder, version: u64) -> Result<Option<Vec<u8>>> {
        let Some(packed) = self.read(&self.object(folder, version)).await? else { return Ok(None) };
        read_all(GzDecoder::new(io::Cursor::new(packed))).await.map(Some)
    }

    async fn versions(&self, folder: &Folder) -> Result<Vec<Version>> {
        Ok(self.below(&self.directory(folder)).await?.iter().filter_map(version).collect())
    }

    async fn delete(&self, folder: &Folder, version: u64) -> Result<()> {
        match self.objects.delete(&self.object(folder, version)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(refusal::explain(&self.url, &error)),
        }
    }

    async fn list(&self, namespace: &Arc<str>) -> Result<Vec<(Folder, Version)>> {
        let objects = self.below(&self.namespace(namespace)).await?;
        let archives = objects.iter().filter_map(|object| {
            let directory = object.location.parent()?;
            let name = directory.filename()?.to_owned();
            let folder = Folder { namespace: Arc::clone(namespace), name };
            // Another store's prefix may lie below this one.
            (self.directory(&folder) == directory).then_some((folder, version(object)?))
        });
        Ok(archives.collect())
    }

    async fn owner(&self, namespace: &str) -> Result<Option<String>> {
        let id = self.read(&self.namespace(namespace).join(OWNER)).await?;
        Ok(id.map(|id| String::from_utf8_lossy(&id).into_owned()))
    }

    async fn set_owner(&self, namespace: &str, id: &str) -> Result<()> {
        self.write(&self.namespace(namespace).join(OWNER), id.into()).await
    }
}

fn version(object: &ObjectMeta) -> Option<Version> {
    let number = object.location.filename()?.strip_suffix(SUFFIX)?.parse().ok()?;
    Some(Version { number, written_at: object.last_modified.into() })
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
    blocking(read).await.map_err(damaged)?.map_err(damaged)
}
