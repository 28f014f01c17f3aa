//! [`SandboxOptions`] in E2B's terms.

use serde_json::{Value, json};

use super::stored;
use crate::sandbox::providers::hosted::{DEFAULT_LIFETIME, KEY_LABEL, is_address, seconds};
use crate::sandbox::providers::script::check_environment;
use crate::sandbox::{OnTimeout, SandboxError, SandboxOptions};

/// The label that holds what [`lasting`] gives, for whichever process renews or copies the sandbox.
pub(super) const LABEL: &str = "zeitlich-settings";

/// Each option of the provider's own, with its field. A copy has its source's.
pub(super) const CUSTOM: [(&str, &str); 3] =
    [("template", "templateID"), ("cpu_count", "cpuCount"), ("memory_mb", "memoryMB")];

const EVERYWHERE: &str = "0.0.0.0/0";

/// The options that are no secret, and that a copy must not lose.
fn lasting(options: &SandboxOptions) -> serde_json::Map<String, Value> {
    let SandboxOptions { lifetime, internet, public_traffic, on_timeout, auto_resume, .. } =
        options;
    let fields = [
        ("lifetime", json!(lifetime)),
        ("internet", json!(internet)),
        ("allowed_hosts", json!(options.allowed_hosts)),
        ("denied_hosts", json!(options.denied_hosts)),
        ("public_traffic", json!(public_traffic)),
        ("on_timeout", json!(on_timeout)),
        ("auto_resume", json!(auto_resume)),
    ];
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The body of a request for a sandbox. Variables go into the sandbox itself, as on every service.
pub(super) fn creation(
    template: &str,
    key: &str,
    options: &SandboxOptions,
) -> Result<Value, SandboxError> {
    check_environment(&options.env)?;
    // E2B's own default opens every port to whoever knows the sandbox's id.
    let options = &options.clone().or(SandboxOptions::new().public_traffic(false));
    let mut metadata = options.metadata.clone();
    metadata.insert(KEY_LABEL.to_owned(), key.to_owned());
    metadata.insert(LABEL.to_owned(), stored::write(lasting(options).into()));
    let mut body = json!({
        "templateID": template,
        "timeout": seconds(options.lifetime.unwrap_or(DEFAULT_LIFETIME)),
        "autoPause": options.on_timeout != Some(OnTimeout::Kill),
        "metadata": metadata,
    });
    if let Some(enabled) = options.auto_resume {
        body["autoResume"] = json!({"enabled": enabled});
    }
    if let Some(allowed) = options.internet {
        body["allow_internet_access"] = allowed.into();
    }
    if let Some(allowed) = options.public_traffic {
        body["network"]["allowPublicTraffic"] = allowed.into();
    }
    match (&options.allowed_hosts, &options.denied_hosts) {
        (None, None) => {}
        (Some(allowed), None) => {
            body["network"]["allowOut"] = json!(allowed);
            body["network"]["denyOut"] = json!([EVERYWHERE]);
        }
        (None, Some(denied)) if denied.iter().all(|host| is_address(host)) => {
            body["network"]["denyOut"] = json!(denied);
        }
        (None, Some(_)) => {
            let message = "E2B denies only IP addresses and ranges; use `allow_host` for names";
            return Err(SandboxError::unsupported(message));
        }
        (Some(_), Some(_)) => {
            let message = "at E2B an allowed host cannot be denied; give only the allowed hosts";
            return Err(SandboxError::unsupported(message));
        }
    }
    Ok(body)
}

/// Refuses what a fork would ignore: E2B gives it the settings and labels of its source.
pub(super) fn check_fork(
    wanted: &SandboxOptions,
    source: &SandboxOptions,
    labels: &Value,
) -> Result<(), SandboxError> {
    let given = lasting(source);
    let differs = lasting(wanted).into_iter().find(|(name, value)| given.get(name) != Some(value));
    let has_labels = wanted.metadata.iter().all(|(key, value)| labels[key] == *value);
    let differs = differs.map(|(name, _)| name).or((!has_labels).then(|| "metadata".to_owned()));
    differs.map_or(Ok(()), |name| {
        Err(SandboxError::unsupported(format_args!(
            "a fork at E2B has its source's `{name}`; leave that option out, or restore a snapshot"
        )))
    })
}
