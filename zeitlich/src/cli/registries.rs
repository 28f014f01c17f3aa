//! Gives each run on a worker the settings that it was started with.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Mutex;

use super::Program;
use super::access::Offer;
use super::models::ModelChoice;
use super::settings::Settings;
use crate::execution::registry::Registry;
use crate::hook::{Before, HookResult, Hooks, ToolUse};
use crate::model::{Model, ModelError, ModelErrorKind, Reply, Request};
use crate::store::RunRecord;
use crate::tool::CallContext;
use crate::{Error, RuntimeBuilder};

/// How many to keep, so that runs share a model's connections.
const KEPT: usize = 64;

pub(super) struct Registries {
    program: Program,
    /// For the runs that name no model.
    model: Option<ModelChoice>,
    /// The one that was used last comes last.
    recent: Mutex<Vec<(Settings, Arc<Registry>)>>,
}

impl Registries {
    pub(super) fn new(program: Program, model: Option<ModelChoice>) -> Self {
        Self { program, model, recent: Mutex::default() }
    }

    /// What the worker itself is made of.
    pub(super) async fn default_builder(&self) -> Result<RuntimeBuilder, Error> {
        self.builder(&Settings { model: self.model.clone(), ..Settings::default() }).await
    }

    /// None if the program's agents do not fit together, and then no worker has started.
    pub(super) async fn of(&self, run: &RunRecord) -> Option<Arc<Registry>> {
        let metadata = &run.input.context.metadata;
        let mut settings =
            Settings::of(metadata).with_model(self.program.replacement_in(&run.root));
        settings.model = settings.model.or(self.model.clone());
        if let Err(why) = Settings::check(metadata).and(self.check_offers(run, &settings)) {
            let mut builder = self.program.builder(&settings.without_model());
            builder.parts.shared_hooks.push(Arc::new(Lacking(why.clone())));
            return assemble(&builder.model(Lacking(why)));
        }
        let lacking = |why| self.program.builder(&settings).model(Lacking(why));

        let mut recent = self.recent.lock().await;
        let registry = match recent.iter().position(|(known, _)| *known == settings) {
            Some(at) => recent.remove(at).1,
            None => {
                let builder = self.builder(&settings).await;
                assemble(&builder.unwrap_or_else(|why| lacking(format!("on a worker: {why}"))))?
            }
        };
        if recent.len() == KEPT {
            recent.remove(0);
        }
        recent.push((settings, Arc::clone(&registry)));
        Some(registry)
    }

    /// A command offers nothing to the other runs whose steps it takes while it waits.
    fn check_offers(&self, run: &RunRecord, settings: &Settings) -> Result<(), String> {
        match &self.program.own_run {
            Some(own) if *own != run.root => Offer::default().check(&settings.access),
            _ => self.program.offer.check(&settings.access),
        }
    }

    async fn builder(&self, settings: &Settings) -> Result<RuntimeBuilder, Error> {
        let builder = self.program.equipped(settings).await?;
        if builder.parts.models.contains_key(&None) {
            return Ok(builder);
        }
        Ok(builder
            .model(Lacking("the run names no model; start the workers with --model".to_owned())))
    }
}

fn assemble(builder: &RuntimeBuilder) -> Option<Arc<Registry>> {
    builder.parts.assemble().ok().map(Arc::new)
}

/// Stands for a model that this worker cannot make, and says why when a run asks it.
struct Lacking(String);

/// No call runs without a setting of its run.
impl Hooks for Lacking {
    async fn before_tool(&self, _: &ToolUse, _: &CallContext) -> HookResult<Before<Value>> {
        Ok(Before::Skip(format!("the call was not run: {}", self.0)))
    }
}

impl Model for Lacking {
    fn name(&self) -> &str {
        "none"
    }

    async fn reply(&self, _: Request<'_>) -> Result<Reply, ModelError> {
        Err(ModelError::new(ModelErrorKind::Configuration, &self.0))
    }
}
