use std::fmt;
use std::time::Duration;

/// Where in Redis threads and runs are kept.
///
/// For nothing to be lost, the server needs `appendonly yes`, `appendfsync always` and
/// `maxmemory-policy noeviction`.
#[derive(Clone)]
#[must_use]
pub struct Redis {
    pub(super) url: String,
    pub(super) prefix: String,
    pub(super) expiry: Option<Duration>,
    #[cfg(feature = "s3")]
    pub(super) archive: Option<Archive>,
}

impl Redis {
    /// The server at a `redis://` or `rediss://` URL. For a cluster, name any of its nodes.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            prefix: "zeitlich".to_owned(),
            expiry: Some(Duration::from_secs(90 * 86_400)),
            #[cfg(feature = "s3")]
            archive: None,
        }
    }

    /// Sets what every key starts with. The default is `zeitlich`.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Sets how long threads and runs are kept once no run is open on them: by default 90 days,
    /// and with `None` for ever. Archived threads do not expire.
    pub fn expiry(self, expiry: Option<Duration>) -> Self {
        Self { expiry, ..self }
    }

    /// Moves a thread's messages to object storage when its run ends, and back for the next run.
    #[cfg(feature = "s3")]
    pub fn archive(self, archive: Archive) -> Self {
        Self { archive: Some(archive), ..self }
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

/// A place in S3, or in a service with its API, for the threads that no run is working on.
#[cfg(feature = "s3")]
#[derive(Clone)]
#[must_use]
pub struct Archive {
    pub(super) url: String,
    pub(super) settings: Vec<(String, String)>,
}

#[cfg(feature = "s3")]
impl Archive {
    /// The place `s3://BUCKET/PREFIX`, reached as the `AWS_*` variables say.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), settings: Vec::new() }
    }

    /// Overrides one of those variables, such as `AWS_ENDPOINT_URL` or `AWS_ALLOW_HTTP`.
    pub fn setting(mut self, name: &str, value: impl Into<String>) -> Self {
        self.settings.push((name.to_ascii_lowercase(), value.into()));
        self
    }
}

/// Leaves out the settings, which may hold keys.
#[cfg(feature = "s3")]
impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("url", &self.url).finish_non_exhaustive()
    }
}
