"""Compares the costs on stdin with those of the package `genai-prices`, on 2026-11-15.

The package has newer prices than the crate from December on.
"""

import json
import sys
from datetime import UTC, datetime

from genai_prices import Usage, calc_price


def price(provider: str, model: str, counts: list[int]) -> float | None:
    fresh, output, read, written = counts
    usage = Usage(
        input_tokens=fresh + read + written,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    at = datetime(2026, 11, 15, 12, tzinfo=UTC)
    try:
        return float(calc_price(usage, model, provider_id=provider, genai_request_timestamp=at).total_price)
    except LookupError:
        return None


for provider, model, counts, ours in json.load(sys.stdin):
    theirs = price(provider, model, counts)
    if model == "qwen3":
        agrees = ours is None and theirs is None
    else:
        agrees = ours is not None and theirs is not None and abs(ours - theirs) < 1e-9
    if not agrees:
        sys.exit(f"{provider}:{model} {counts} costs {ours} here, and {theirs} there")
