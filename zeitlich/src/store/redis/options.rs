use std::fmt;
use std::time::Duration;

/// Where in Redis threads and runs are kept.
///
/// The server needs `appendonly yes`, `appendfsync always` and `maxmemory-policy noeviction`. One that
/// keeps no log, or that evicts, is refused.
///
/// A namespace stores its expiry and its archive, and refuses a process that has others.
#[derive(Clone)]
#[must_use]
pub struct Redis {
    pub(super) url: String,
    pub(super) prefix: String,
    pub(super) expiry: Option<Duration>,
    pub(super) accept_data_loss: bool,
    pub(super) change_settings: bool,
    pub(crate) read_only: bool,
    #[cfg(feature = "s3")]
    pub(super) archive: Option<Archive>,
}

impl Redis {
    /// The server at a `redis://` or `rediss://` URL. For a cluster, name any of its nodes.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            prefix: "zeitlich".to_owned(),
            expiry: None,
            accept_data_loss: false,
            change_settings: false,
            read_only: false,
            #[cfg(feature = "s3")]
            archive: None,
        }
    }

    /// Sets what every key starts with. The default is `zeitlich`.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Sets how long threads and runs are kept once no run is open on them. The default is `None`,
    /// which is for ever. With an archive, threads and their last runs do not expire.
    pub fn expiry(self, expiry: Option<Duration>) -> Self {
        Self { expiry, ..self }
    }

    /// Sets whether to use a server that keeps no log, or that evicts. It can forget runs and threads.
    pub fn accept_data_loss(self, accept_data_loss: bool) -> Self {
        Self { accept_data_loss, ..self }
    }

    /// Sets whether this process stores its own expiry and archive in each namespace that it uses
    /// and that has others. Processes with the earlier settings are refused from then on.
    ///
    /// The new expiry also holds for what is stored, whose time starts anew.
    pub fn change_settings(self, change_settings: bool) -> Self {
        Self { change_settings, ..self }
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
    pub(super) take_over: bool,
}

#[cfg(feature = "s3")]
impl Archive {
    /// The place `s3://BUCKET/PREFIX`, with the credentials and the region that other AWS tools find:
    /// in the `AWS_*` variables, in a profile, or in the machine's role.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), settings: Vec::new(), take_over: false }
    }

    /// Sets whether to use archives that belong to another Redis, as after the loss of that one.
    /// The other can then no longer use them.
    pub fn take_over(self, take_over: bool) -> Self {
        Self { take_over, ..self }
    }

    /// Overrides an `AWS_*` variable, such as `AWS_ENDPOINT_URL` or `AWS_ALLOW_HTTP`.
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
