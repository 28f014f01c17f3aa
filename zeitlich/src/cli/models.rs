//! `--model`, and the clients that it names.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::{Arc, Mutex, Weak};

use super::tuning::Tuning;
use crate::model::{AnyService, Limited, Model, ModelError, ModelErrorKind, Reply, Request};
use crate::util::sync::lock;

/// A model, or several with commas between them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ModelChoice(String);

impl ModelChoice {
    /// The one list that the values of a repeated flag make.
    pub(super) fn of(values: &[Self]) -> Option<Self> {
        let values: Vec<_> = values.iter().map(|it| it.0.as_str()).collect();
        (!values.is_empty()).then(|| Self(values.join(",")))
    }

    pub(super) fn forms() -> String {
        AnyService::forms()
    }
}

impl FromStr for ModelChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        AnyService::normalise(text).map(Self)
    }
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One client for each model in use, so that its limit holds for all the runs of the process.
#[derive(Clone)]
pub(super) struct Clients {
    max_requests: NonZeroUsize,
    in_use: Arc<Mutex<BTreeMap<String, Weak<Limited<AnyService>>>>>,
}

impl Clients {
    pub(super) fn new(max_requests: NonZeroUsize) -> Self {
        Self { max_requests, in_use: Arc::default() }
    }

    pub(super) fn get(
        &self,
        choice: &ModelChoice,
        tuning: &Tuning,
    ) -> Result<AnyService, ModelError> {
        AnyService::list(&choice.0, |model| {
            let key = format!("{model} {tuning:?}");
            let mut in_use = lock(&self.in_use);
            if let Some(client) = in_use.get(&key).and_then(Weak::upgrade) {
                return Ok(client);
            }
            let client = AnyService::from_env_with(model, &tuning.settings())?;
            let client = Arc::new(Limited::new(client, self.max_requests.get()));
            in_use.retain(|_, client| client.strong_count() > 0);
            in_use.insert(key, Arc::downgrade(&client));
            Ok(client)
        })
    }
}

/// A worker's model for the runs that name none, when it has no `--model`. In a check it stands in
/// for a model whose key may be missing.
pub(super) struct NoModel;

impl Model for NoModel {
    fn name(&self) -> &str {
        "none"
    }

    async fn reply(&self, _: Request<'_>) -> Result<Reply, ModelError> {
        let message = "the run names no model; start the workers with --model";
        Err(ModelError::new(ModelErrorKind::Configuration, message))
    }
}
