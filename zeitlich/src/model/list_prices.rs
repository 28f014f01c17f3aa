//! Looking a model up in the list of the crate `genai-prices`.

use std::time::SystemTime;

use genai_prices::{ErrorKind, PriceRequest, UsageKey};

use super::tariff::Tariff;
use crate::types::Usage;

pub(super) fn usd(
    tariff: Tariff<'_>,
    served_model: Option<&str>,
    usage: Usage,
    at: SystemTime,
) -> Option<f64> {
    let (service, asked) = tariff.model.split_once(':')?;
    let provider = match service {
        "azure-responses" => "azure",
        "bedrock" => "aws",
        "gemini" | "vertex" => "google",
        "openai-responses" => "openai",
        other => other,
    };
    let counts = [
        // There, the input includes what is cached.
        (UsageKey::INPUT_TOKENS, usage.total_tokens().saturating_sub(usage.output_tokens)),
        (UsageKey::OUTPUT_TOKENS, usage.output_tokens),
        (UsageKey::CACHE_READ_TOKENS, usage.cache_read_tokens),
        (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write_tokens),
        (
            UsageKey::CACHE_WRITE_1H_TOKENS,
            u64::from(tariff.long_caching) * usage.cache_write_tokens,
        ),
    ];
    let counts = genai_prices::Usage::from(counts.map(|(key, count)| (key, count as f64)));
    // An alias, a deployment or a router leaves the choice to the service.
    served_model.into_iter().chain([asked]).find_map(|model| {
        let request = || PriceRequest::new(model, &counts).with_timestamp(at);
        let by_url = tariff.base_url.map(|url| request().with_provider_api_url(url));
        let price = match by_url.as_ref().map(genai_prices::calculate) {
            // An address that the list lacks is taken for a proxy.
            Some(Err(why)) if why.kind() == ErrorKind::ProviderNotFound => None,
            found => found,
        };
        let by_name = || genai_prices::calculate(&request().with_provider_id(provider));
        price.unwrap_or_else(by_name).ok().map(|price| price.total_price)
    })
}
