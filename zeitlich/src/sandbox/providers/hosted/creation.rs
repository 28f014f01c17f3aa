//! What Daytona and E2B share in a request for a new sandbox.

use std::net::IpAddr;
use std::time::Duration;

use serde_json::Value;

use crate::sandbox::SandboxOptions;

/// The label that holds the key under which a sandbox was made.
pub(super) const KEY_LABEL: &str = "zeitlich-key";

/// For a sandbox that is renewed while a run works in it.
pub(super) const DEFAULT_LIFETIME: Duration = Duration::from_secs(300);

/// Whether a host in a network rule is an IP address or a range of them.
pub(super) fn is_address(host: &str) -> bool {
    host.split('/').next().is_some_and(|address| address.parse::<IpAddr>().is_ok())
}

/// Adds those of a provider's own options that are set to the body of a request.
pub(super) fn add_custom(body: &mut Value, options: &SandboxOptions, fields: &[(&str, &str)]) {
    for (option, field) in fields {
        if let Some(value) = options.custom.get(*option) {
            body[*field] = value.clone();
        }
    }
}
