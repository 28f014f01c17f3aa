//! What a model's tokens cost.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::tariff::Tariff;
use crate::types::Usage;

/// Far above any list price. A dearer reply could overflow the sums.
const MAX_USD_PER_MILLION: f64 = 10_000.0;

/// What a model costs, for [`RuntimeBuilder::price`](crate::RuntimeBuilder::price).
///
/// ```
/// use zeitlich::model::Price;
///
/// let price = Price::usd_per_million(3.0, 15.0).cache_read(0.3).cache_write(3.75);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Price {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

impl Price {
    /// For a model on a machine of your own.
    pub const FREE: Self = Self::usd_per_million(0.0, 0.0);

    /// US dollars for a million tokens. Unless set, cached input costs as much as other input.
    pub const fn usd_per_million(input: f64, output: f64) -> Self {
        Self { input, output, cache_read: input, cache_write: input }
    }

    /// Sets the price of a million tokens that are read from the prompt cache.
    pub const fn cache_read(self, cache_read: f64) -> Self {
        Self { cache_read, ..self }
    }

    /// Sets the price of a million tokens that are written to it.
    pub const fn cache_write(self, cache_write: f64) -> Self {
        Self { cache_write, ..self }
    }

    fn parts(&self, usage: Usage) -> [(f64, u64); 4] {
        [
            (self.input, usage.input_tokens),
            (self.output, usage.output_tokens),
            (self.cache_read, usage.cache_read_tokens),
            (self.cache_write, usage.cache_write_tokens),
        ]
    }
}

/// The tokens of a reply that was paid for.
#[derive(Clone, Debug)]
pub(crate) struct Paid {
    /// The name of the model that wrote it, if that is not the one that was asked.
    pub(crate) model: Option<String>,
    pub(crate) served_model: Option<String>,
    pub(crate) usage: Usage,
}

impl Paid {
    /// For a reply that never became whole. None if it had no tokens.
    #[cfg(feature = "http-model")]
    pub(crate) fn void(usage: Usage) -> Option<Self> {
        (usage.total_tokens() > 0).then_some(Self { model: None, served_model: None, usage })
    }
}

/// The application's own prices by the names of their models, before the list prices.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prices(pub(crate) BTreeMap<String, Price>);

impl Prices {
    /// `usage` is that of one request, since the size of its prompt may choose the rate.
    pub(crate) fn apply(
        &self,
        tariff: Tariff<'_>,
        served_model: Option<&str>,
        usage: Usage,
        at: SystemTime,
    ) -> Usage {
        usage.priced_at(match self.0.get(tariff.model) {
            Some(price) => {
                let parts = price.parts(usage).map(|(price, tokens)| price * tokens as f64 / 1e6);
                // A service that reports no tokens may charge for them all the same.
                (usage.total_tokens() > 0 || *price == Price::FREE).then(|| parts.iter().sum())
            }
            None if usage.total_tokens() == 0 => None,
            #[cfg(feature = "prices")]
            None => super::list_prices::usd(tariff, served_model, usage, at),
            #[cfg(not(feature = "prices"))]
            None => {
                let _ = (served_model, at);
                None
            }
        })
    }

    /// Refuses a model whose cost no budget could count.
    pub(crate) fn check_known(&self, tariff: Tariff<'_>, at: SystemTime) -> Result<(), String> {
        let known = self.apply(tariff, None, Usage::new(1, 1), at).cost_usd();
        known.map(drop).ok_or_else(|| {
            let model = tariff.model;
            format!(
                "the run has a budget in money, and the price of `{model}` is unknown; set it with \
                 `.price(\"{model}\", …)` or `--price`, or take the budget away"
            )
        })
    }

    pub(crate) fn check_valid(&self) -> Result<(), String> {
        let is_valid = |(price, _): &(f64, u64)| (0.0..=MAX_USD_PER_MILLION).contains(price);
        match self.0.iter().find(|(_, it)| !it.parts(Usage::default()).iter().all(is_valid)) {
            Some((model, _)) => Err(format!(
                "the price of `{model}` must be from 0 to {MAX_USD_PER_MILLION} dollars for a million tokens"
            )),
            None => Ok(()),
        }
    }
}
