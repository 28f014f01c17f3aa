//! The JSON that is kept in a sandbox's label and in a snapshot's data.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::sandbox::SandboxError;

const FORMAT: u64 = 1;

pub(super) fn write(mut object: Value) -> String {
    object["format"] = FORMAT.into();
    object.to_string()
}

/// Refuses what it cannot read in full, since a copy would lose its source's network rules.
pub(super) fn read<T: DeserializeOwned>(what: &str, json: &str) -> Result<T, SandboxError> {
    let foreign = |why| SandboxError::other(format_args!("this is no {what} of E2B's: {why}"));
    let object: Value = serde_json::from_str(json).map_err(foreign)?;
    match object["format"].as_u64() {
        Some(format) if format > FORMAT => Err(SandboxError::other(format_args!(
            "the {what} has format {format}, and this version reads up to {FORMAT}; upgrade zeitlich"
        ))),
        _ => serde_json::from_value(object).map_err(foreign),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::{SnapshotData, settings};
    use super::*;
    use crate::sandbox::{OnTimeout, SandboxOptions};

    const LABEL: &str = r#"{"format":1,"lifetime":{"secs":60,"nanos":0},"internet":false,
        "allowed_hosts":["a.test"],"public_traffic":false,"on_timeout":"kill","auto_resume":true}"#;

    fn options() -> SandboxOptions {
        SandboxOptions {
            lifetime: Some(Duration::from_secs(60)),
            internet: Some(false),
            allowed_hosts: Some(vec!["a.test".to_owned()]),
            public_traffic: Some(false),
            on_timeout: Some(OnTimeout::Kill),
            auto_resume: Some(true),
            ..SandboxOptions::new()
        }
    }

    #[test]
    fn format_1_is_written_and_read() {
        let body = settings::creation("base", "key", &options()).unwrap();
        let written = body["metadata"][settings::LABEL].as_str().unwrap();
        assert_eq!(written.parse::<Value>().unwrap(), LABEL.parse::<Value>().unwrap());
        assert_eq!(read::<SandboxOptions>("label", LABEL).unwrap(), options());

        let data = format!(r#"{{"format":1,"id":"s","settings":{LABEL}}}"#);
        let SnapshotData { id, settings } = read("snapshot", &data).unwrap();
        assert_eq!((id.as_str(), settings), ("s", options()));
    }

    #[test]
    fn what_a_later_version_wrote_is_refused() {
        for (later, words) in
            [(("\"format\":1", "\"format\":2"), "upgrade"), (("kill", "nap"), "nap")]
        {
            let error = read::<SandboxOptions>("label", &LABEL.replace(later.0, later.1));
            assert!(error.unwrap_err().to_string().contains(words));
        }
    }
}
