//! Settings from the variables that the vendors' SDKs read.

use std::env::{self, VarError};

use super::{Service, Settings, misconfigured, non_blank};
use crate::model::ModelError;

impl Settings {
    /// Reads the service's key, base URL and headers. Whether a key is needed is the caller's rule.
    pub(crate) fn from_env(service: &'static Service, model: String) -> Result<Self, ModelError> {
        let key = variable(service.key_variable)?.unwrap_or_default();
        let mut settings = Self::new(service, model, &key);
        if let Some(url) = variable(service.url_variable)? {
            settings.base_url = url;
        }
        let headers = variable(service.headers_variable)?.unwrap_or_default();
        for (name, value) in headers.lines().filter_map(|line| line.split_once(':')) {
            settings.set_header(name, value);
        }
        settings.url()?;
        settings.header_map()?;
        Ok(settings)
    }
}

/// A variable's trimmed value. A blank one counts as not set.
pub(crate) fn variable(name: &str) -> Result<Option<String>, ModelError> {
    match env::var(name) {
        Ok(value) => Ok(non_blank(value.trim()).map(str::to_owned)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => {
            Err(misconfigured(format!("the variable {name} is not UTF-8; set it again")))
        }
    }
}

pub(crate) fn missing_key(service: &Service, otherwise: &str) -> ModelError {
    let Service { name, key_variable, .. } = service;
    misconfigured(format!("there is no key for {name}; set {key_variable}, or {otherwise}"))
}
