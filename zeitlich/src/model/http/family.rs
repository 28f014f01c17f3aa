//! What a model's name tells of it, at every service that offers it.

/// A maker's line of models, with a major and a minor version.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    Claude(u8, u8),
    Gpt(u8, u8),
    Gemini(u8, u8),
    Other,
}

impl Family {
    pub(crate) fn of(model: &str) -> Self {
        let claude = claude_version(model).map(|(major, minor)| Self::Claude(major, minor));
        let gpt = || version(model, "gpt-").map(|(major, minor)| Self::Gpt(major, minor));
        let gemini = || version(model, "gemini-").map(|(major, minor)| Self::Gemini(major, minor));
        claude.or_else(gpt).or_else(gemini).unwrap_or(Self::Other)
    }

    /// The longest reply, for the services that need to be told.
    ///
    /// There is none for Claude before 4.5, which refuses a limit that the context has no room for.
    pub(crate) fn output_limit(self) -> Option<u64> {
        match self {
            Self::Claude(4, 5) => Some(64_000),
            Self::Claude(4, 6..) | Self::Claude(5.., _) => Some(128_000),
            _ => None,
        }
    }

    /// Whether the model is known to go on calling tools when its answer is bound to a schema.
    /// Others, such as those behind vLLM, may obey the schema and call none.
    pub(crate) fn binds_output_beside_tools(self) -> bool {
        matches!(
            self,
            Self::Claude(4, 5..) | Self::Claude(5.., _) | Self::Gpt(4.., _) | Self::Gemini(3.., _)
        )
    }
}

/// How much input `model` takes. That of an open model depends on how it is served.
pub(crate) fn context_window(model: &str) -> Option<u64> {
    let is_small = model.contains("-mini") || model.contains("-nano");
    Some(match Family::of(model) {
        Family::Claude(4, 6..) | Family::Claude(5.., _) | Family::Gpt(4, 1) => 1_000_000,
        Family::Claude(..) => 200_000,
        // OpenAI keeps 128,000 tokens of the context for the reply.
        Family::Gpt(5, 4..) | Family::Gpt(6.., _) if !is_small => 922_000,
        Family::Gpt(5.., _) => 272_000,
        Family::Gpt(4, _) => 128_000,
        Family::Gemini(2.., _) => 1_000_000,
        _ => return None,
    })
}

/// In Anthropic's, Bedrock's or a gateway's spelling.
fn claude_version(model: &str) -> Option<(u8, u8)> {
    let (_, name) = model.split_once("claude-")?;
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    // A date does not fit a `u8`, and so ends the version.
    let numbers = words.map(|word| word.parse::<u8>().ok());
    let mut version = numbers.skip_while(Option::is_none).map_while(|number| number);
    Some((version.next()?, version.next().unwrap_or(0)))
}

/// The `6.2` that comes straight after `line`. Azure writes 3.5 as `35`, which is none.
fn version(model: &str, line: &str) -> Option<(u8, u8)> {
    let (_, name) = model.split_once(line)?;
    let digits = name.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?;
    let (major, minor) = digits.split_once('.').unwrap_or((digits, "0"));
    Some((major.parse().ok().filter(|major| *major != 35)?, minor.parse().ok()?))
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
            assert_eq!(Family::of(model).output_limit(), limit, "{model}");
        }
    }

    #[test]
    fn a_window_is_known_only_for_a_vendors_own_models() {
        let cases = [
            ("claude-haiku-4-5@20251001", Some(200_000)),
            ("eu.anthropic.claude-opus-5-6", Some(1_000_000)),
            ("openai/gpt-6.2-sol", Some(922_000)),
            ("gpt-5.4-mini", Some(272_000)),
            ("gpt-4o-2024-05-13", Some(128_000)),
            ("gemini-3.8-flash", Some(1_000_000)),
            ("gpt-35-turbo", None),
            ("gpt-oss-120b", None),
            ("gemma-4-31b-it", None),
        ];
        for (model, window) in cases {
            assert_eq!(context_window(model), window, "{model}");
        }
    }
}
