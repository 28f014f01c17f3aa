//! What is true of Claude at every service that offers it.

/// The longest reply of the Claude that `model` names, in Anthropic's or in Bedrock's spelling.
///
/// There is none for models before 4.5, which refuse a limit that the context has no room for.
pub(crate) fn output_limit(model: &str) -> Option<u64> {
    let (_, name) = model.split_once("claude-")?;
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    // A date does not fit a `u8`, and so ends the version.
    let numbers = words.map(|word| word.parse::<u8>().ok());
    let mut version = numbers.skip_while(Option::is_none).map_while(|number| number);
    match (version.next()?, version.next().unwrap_or(0)) {
        (4, 5) => Some(64_000),
        (4, 6..) | (5.., _) => Some(128_000),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_follows_the_version_in_any_spelling() {
        let cases = [
            ("claude-opus-5-6", Some(128_000)),
            ("claude-sonnet-5", Some(128_000)),
            ("claude-sonnet-4-6", Some(128_000)),
            ("claude-opus-6", Some(128_000)),
            ("us.anthropic.claude-opus-4-6-v1", Some(128_000)),
            (
                "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-fable-5",
                Some(128_000),
            ),
            ("claude-haiku-4-5-20251001", Some(64_000)),
            ("global.anthropic.claude-haiku-4-5-20251001-v1:0", Some(64_000)),
            ("anthropic/claude-opus-4.5", Some(64_000)),
            ("claude-opus-4-1", None),
            ("claude-sonnet-4-20250514", None),
            ("anthropic.claude-3-5-sonnet-20241022-v2:0", None),
            ("anthropic.claude-v2:1", None),
            ("claude-", None),
            ("qwen3-5-6", None),
        ];
        for (model, limit) in cases {
            assert_eq!(output_limit(model), limit, "{model}");
        }
    }
}
