//! Pricing the replies that a step pays for.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::Scope;
use crate::model::{AnyModel, ModelError, Paid, Reply, Tariff};
use crate::store::Write;
use crate::types::Usage;
use crate::util::sync::lock;

/// All that one step has paid, by the name of the model.
#[derive(Default)]
pub(super) struct Bill(Mutex<BTreeMap<String, Usage>>);

impl Bill {
    /// Adds what an attempt cost, and writes that into its usage.
    pub(super) fn add(
        &self,
        scope: &Scope,
        asked: &dyn AnyModel,
        attempt: &mut Result<Reply, ModelError>,
    ) {
        let (tariffs, mut by_model) = (asked.tariffs(), lock(&self.0));
        let mut add = |Paid { model, served_model, usage }: &Paid| {
            let name = model.as_deref().unwrap_or(asked.name());
            let tariff =
                tariffs.iter().find(|it| it.model == name).copied().unwrap_or(Tariff::of(name));
            let prices = &scope.registry.limits.prices;
            let usage = prices.apply(tariff, served_model.as_deref(), *usage, scope.now());
            *by_model.entry(name.to_owned()).or_default() += usage;
            usage
        };
        let wasted = match attempt {
            Ok(reply) => {
                reply.usage.cost = reply.paid().iter().map(&mut add).sum::<Usage>().cost;
                &mut reply.exchange.wasted
            }
            Err(error) => &mut error.attempt.wasted,
        };
        for paid in wasted {
            paid.usage = add(paid);
        }
    }

    pub(super) fn total(&self) -> Usage {
        lock(&self.0).values().copied().sum()
    }

    pub(super) fn writes(&self) -> Vec<Write> {
        lock(&self.0)
            .iter()
            .map(|(model, usage)| Write::Bill(model.clone(), usage.capped()))
            .collect()
    }
}
