use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How a sandbox should be made. Whatever is not set is left to the provider.
///
/// A provider that cannot honour an option refuses it. Options given to a run are stored with it;
/// a [manager](super::SandboxManager)'s defaults and hooks are not, so secrets belong there.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SandboxOptions {
    /// Files to write into a newly created sandbox. A fork or a restored one has its source's.
    #[serde(with = "files_in_base64")]
    pub files: BTreeMap<String, Vec<u8>>,
    /// Environment variables for every command.
    pub env: BTreeMap<String, String>,
    /// Labels that the provider keeps with the sandbox.
    pub metadata: BTreeMap<String, String>,
    /// How long the sandbox lives when no run is working in it.
    pub lifetime: Option<Duration>,
    /// Whether commands can reach the internet.
    pub internet: Option<bool>,
    /// The only hosts that commands can reach.
    pub allowed_hosts: Option<Vec<String>>,
    /// Hosts that commands cannot reach.
    pub denied_hosts: Option<Vec<String>>,
    /// Whether the sandbox's ports can be reached without a token.
    pub public_traffic: Option<bool>,
    /// What happens at the end of the lifetime.
    pub on_timeout: Option<OnTimeout>,
    /// Whether traffic wakes a paused sandbox.
    pub auto_resume: Option<bool>,
    /// The provider's own options.
    pub custom: BTreeMap<String, Value>,
}

/// What happens to a sandbox at the end of its lifetime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnTimeout {
    /// It is destroyed.
    Kill,
    /// It is paused.
    Pause,
}

/// Names a field of [`SandboxOptions`], for [`supports`](super::SandboxProvider::supports).
///
/// Initial files are not here: the manager writes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionName<'a> {
    /// [`SandboxOptions::env`].
    Env,
    /// [`SandboxOptions::metadata`].
    Metadata,
    /// [`SandboxOptions::lifetime`].
    Lifetime,
    /// [`SandboxOptions::internet`].
    Internet,
    /// [`SandboxOptions::allowed_hosts`].
    AllowedHosts,
    /// [`SandboxOptions::denied_hosts`].
    DeniedHosts,
    /// [`SandboxOptions::public_traffic`].
    PublicTraffic,
    /// [`SandboxOptions::on_timeout`].
    OnTimeout,
    /// [`SandboxOptions::auto_resume`].
    AutoResume,
    /// A key of [`SandboxOptions::custom`].
    Custom(&'a str),
}

impl fmt::Display for OptionName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Env => "env",
            Self::Metadata => "metadata",
            Self::Lifetime => "lifetime",
            Self::Internet => "internet",
            Self::AllowedHosts => "allowed_hosts",
            Self::DeniedHosts => "denied_hosts",
            Self::PublicTraffic => "public_traffic",
            Self::OnTimeout => "on_timeout",
            Self::AutoResume => "auto_resume",
            Self::Custom(name) => name,
        })
    }
}

impl SandboxOptions {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an initial file, as text or bytes.
    #[must_use]
    pub fn file(mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), content.into());
        self
    }

    /// Adds an environment variable.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Adds a label.
    #[must_use]
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Sets the lifetime.
    #[must_use]
    pub fn lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }

    /// Allows or forbids internet access.
    #[must_use]
    pub fn internet(self, allowed: bool) -> Self {
        Self { internet: Some(allowed), ..self }
    }

    /// Adds a host to those that can be reached.
    #[must_use]
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.allowed_hosts.get_or_insert_default().push(host.into());
        self
    }

    /// Adds a host to those that cannot be reached.
    #[must_use]
    pub fn deny_host(mut self, host: impl Into<String>) -> Self {
        self.denied_hosts.get_or_insert_default().push(host.into());
        self
    }

    /// Allows or forbids traffic without a token.
    #[must_use]
    pub fn public_traffic(self, allowed: bool) -> Self {
        Self { public_traffic: Some(allowed), ..self }
    }

    /// Sets what happens at the end of the lifetime.
    #[must_use]
    pub fn on_timeout(self, action: OnTimeout) -> Self {
        Self { on_timeout: Some(action), ..self }
    }

    /// Sets whether traffic wakes a paused sandbox.
    #[must_use]
    pub fn auto_resume(self, enabled: bool) -> Self {
        Self { auto_resume: Some(enabled), ..self }
    }

    /// Sets one of the provider's own options.
    #[must_use]
    pub fn custom(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.custom.insert(name.into(), value.into());
        self
    }

    /// These options, with `defaults` for each field and each key of a map that they leave unset.
    #[must_use]
    pub fn or(self, defaults: Self) -> Self {
        fn merged<V>(own: BTreeMap<String, V>, under: BTreeMap<String, V>) -> BTreeMap<String, V> {
            under.into_iter().chain(own).collect()
        }
        Self {
            files: merged(self.files, defaults.files),
            env: merged(self.env, defaults.env),
            metadata: merged(self.metadata, defaults.metadata),
            lifetime: self.lifetime.or(defaults.lifetime),
            internet: self.internet.or(defaults.internet),
            allowed_hosts: self.allowed_hosts.or(defaults.allowed_hosts),
            denied_hosts: self.denied_hosts.or(defaults.denied_hosts),
            public_traffic: self.public_traffic.or(defaults.public_traffic),
            on_timeout: self.on_timeout.or(defaults.on_timeout),
            auto_resume: self.auto_resume.or(defaults.auto_resume),
            custom: merged(self.custom, defaults.custom),
        }
    }

    /// The options that are set.
    pub(crate) fn names(&self) -> impl Iterator<Item = OptionName<'_>> {
        let standard = [
            (OptionName::Env, !self.env.is_empty()),
            (OptionName::Metadata, !self.metadata.is_empty()),
            (OptionName::Lifetime, self.lifetime.is_some()),
            (OptionName::Internet, self.internet.is_some()),
            (OptionName::AllowedHosts, self.allowed_hosts.is_some()),
            (OptionName::DeniedHosts, self.denied_hosts.is_some()),
            (OptionName::PublicTraffic, self.public_traffic.is_some()),
            (OptionName::OnTimeout, self.on_timeout.is_some()),
            (OptionName::AutoResume, self.auto_resume.is_some()),
        ];
        let standard = standard.into_iter().filter_map(|(name, set)| set.then_some(name));
        standard.chain(self.custom.keys().map(|name| OptionName::Custom(name)))
    }
}

/// Shows which options are set, since their values may be secrets.
impl fmt::Debug for SandboxOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SandboxOptions")
            .field("files", &self.files.keys())
            .field("set", &self.names().collect::<Vec<_>>())
            .finish()
    }
}

/// As arrays of numbers, files would take about four times their size.
mod files_in_base64 {
    use std::collections::BTreeMap;

    use base64::Engine as _;
    use base64::engine::general_purpose::STANDARD;
    use serde::{Deserialize, Deserializer, Serializer, de};

    type Files = BTreeMap<String, Vec<u8>>;

    pub(super) fn serialize<S: Serializer>(files: &Files, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(files.iter().map(|(path, bytes)| (path, STANDARD.encode(bytes))))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Files, D::Error> {
        let files = BTreeMap::<String, String>::deserialize(from)?.into_iter();
        files
            .map(|(path, text)| Ok((path, STANDARD.decode(text).map_err(de::Error::custom)?)))
            .collect()
    }
}
