//! Looking a model up in the list of the crate `genai-prices`.

use std::sync::Mutex;
use std::time::SystemTime;

use genai_prices::{Calculator, PriceRequest, UsageKey};

use super::tariff::Tariff;
use crate::types::Usage;
use crate::util::sync::lock;

const REMEMBERED_URLS: usize = 16;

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
    // An address that the list lacks is taken for a proxy.
    let provider = tariff.base_url.and_then(provider_at).unwrap_or(provider);
    // An alias, a deployment or a router leaves the choice to the service.
    served_model.into_iter().chain([asked]).find_map(|model| {
        let request = PriceRequest::new(model, &counts).with_timestamp(at);
        Some(genai_prices::calculate(&request.with_provider_id(provider)).ok()?.total_price)
    })
}

/// The search tries a pattern for each provider, which takes longer than pricing a reply.
fn provider_at(url: &str) -> Option<&'static str> {
    static FOUND: Mutex<Vec<(String, Option<&'static str>)>> = Mutex::new(Vec::new());
    let known = lock(&FOUND).iter().find(|(known, _)| known == url).map(|(_, id)| *id);
    known.unwrap_or_else(|| {
        let provider = Calculator::bundled().find_provider(None, Some(url)).ok().flatten();
        let (id, mut found) = (provider.map(|it| it.id()), lock(&FOUND));
        found.insert(0, (url.to_owned(), id));
        found.truncate(REMEMBERED_URLS);
        id
    })
}
