//! Reading the text of a `SKILL.md`.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{self, Deserializer as _, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::{Skill, SkillError};

const MAX_BYTES: usize = 16 << 10;
/// Aliases of aliases multiply a text's size.
const MAX_ALIASES: usize = 16;

impl Skill {
    /// Reads the text of a `SKILL.md`: YAML between two `---` lines, then the instructions.
    ///
    /// # Errors
    ///
    /// If the front matter is missing or unreadable, or lacks a valid `name` or `description`.
    pub fn parse(text: &str) -> Result<Self, SkillError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let (yaml, instructions) = split(&text)?;
        if yaml.len() > MAX_BYTES || aliases(yaml) > MAX_ALIASES {
            return Err(SkillError::new(format_args!(
                "the front matter has over {} KiB or {MAX_ALIASES} aliases; shorten it",
                MAX_BYTES >> 10
            )));
        }
        let skill = fields(yaml).or_else(|error| fields(&mended(yaml)).map_err(|_| error));
        let mut skill = skill.map_err(|error| {
            SkillError::new(format_args!(
                "the front matter cannot be read: {error}; \
                 write each field once, as `key: \"value\"`"
            ))
            .with_source(error)
        })?;
        if skill.name.is_empty() {
            return Err(SkillError::new("the front matter has no `name`; add one"));
        }
        instructions.trim_start_matches('\n').trim_end().clone_into(&mut skill.instructions);
        skill.check().map(|()| skill)
    }
}

/// The YAML keeps its opening fence, so that an error has the line's number in the file.
fn split(text: &str) -> Result<(&str, &str), SkillError> {
    let mut end = 0;
    let mut is_open = false;
    for line in text.split_inclusive('\n') {
        match (line.trim_end(), is_open) {
            ("---", true) => return Ok((&text[..end], &text[end + line.len()..])),
            ("---", false) => is_open = true,
            ("", _) | (_, true) => {}
            (_, false) => break,
        }
        end += line.len();
    }
    Err(SkillError::new(if is_open {
        "the front matter does not end; add a line of `---` after it"
    } else {
        "there is no front matter; start with `name` and `description` between `---` lines"
    }))
}

/// At least the number of aliases: each `*word` for which there is a `&word`.
fn aliases(yaml: &str) -> usize {
    let words_after = |mark: char| {
        let ends_word = |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_';
        let words = yaml.split(mark).skip(1).filter_map(move |rest| rest.split(ends_word).next());
        words.filter(|word| !word.is_empty())
    };
    let anchors: BTreeSet<_> = words_after('&').collect();
    words_after('*').filter(|word| anchors.contains(word)).count()
}

/// Quotes each top-level value that is prose but not YAML, such as `Use when: …`.
fn mended(yaml: &str) -> String {
    // Text that was copied from a web page has no-break spaces, which YAML takes as letters.
    let yaml = yaml.replace('\u{a0}', " ");
    let lines: Vec<_> = yaml.lines().collect();
    let entries = lines.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t']));
    let mend = |lines: &[&str]| {
        let entry = lines.join("\n");
        match entry.split_once(": ") {
            Some((key, value))
                if !matches!(field(key).as_str(), "allowed-tools" | "metadata")
                    && !key.contains('\n')
                    && !value.trim_start_matches(' ').starts_with(['|', '>'])
                    && yaml_serde::from_str::<IgnoredAny>(&entry).is_err() =>
            {
                let words: Vec<_> = value.trim().lines().map(str::trim).collect();
                format!("{key}: {}", Value::from(words.join(" ")))
            }
            _ => entry,
        }
    };
    entries.map(mend).collect::<Vec<_>>().join("\n")
}

fn field(key: &str) -> String {
    key.trim().to_lowercase().replace('_', "-")
}

fn fields(yaml: &str) -> Result<Skill, yaml_serde::Error> {
    yaml_serde::Deserializer::from_str(yaml).deserialize_map(Fields)
}

/// Takes keys in any letter case, and a name such as `1.10` as it is written.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Skill;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("fields such as `name` and `description`")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Skill, M::Error> {
        let trimmed = |text: Option<String>| text.unwrap_or_default().trim().to_owned();
        let mut skill = Skill::new("", "", "");
        let mut seen = BTreeSet::new();
        while let Some(key) = map.next_key::<String>()? {
            if !seen.insert(field(&key)) {
                return Err(de::Error::custom(format_args!("`{key}` is there twice")));
            }
            match field(&key).as_str() {
                "name" => skill.name = trimmed(map.next_value()?),
                "description" => skill.description = trimmed(map.next_value()?),
                "license" => skill.license = prose(map.next_value()?),
                "compatibility" => skill.compatibility = prose(map.next_value()?),
                "allowed-tools" => skill.allowed_tools = tools(map.next_value()?),
                "disable-model-invocation" => skill.is_for_model = is_off(map.next_value()?),
                "metadata" => skill.metadata = map.next_value()?,
                _ => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(skill)
    }
}

/// A field that should be text, and is often a list.
fn prose(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Array(all) => Some(all.into_iter().filter_map(prose).collect::<Vec<_>>().join(", ")),
        other => Some(other.to_string()),
    }
}

/// Anything but a plain no counts as a yes.
fn is_off(value: Value) -> bool {
    prose(value).is_none_or(|it| ["false", "no", "off", "0"].contains(&it.to_lowercase().as_str()))
}

/// A list, or one text in which commas or spaces part the tools, except within brackets.
fn tools(value: Value) -> Vec<String> {
    if let Value::Array(all) = value {
        return all.into_iter().filter_map(prose).collect();
    }
    let text = prose(value).unwrap_or_default();
    let mut depth = 0_usize;
    let tools = text.split(|c: char| {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        depth == 0 && (c == ',' || c.is_whitespace())
    });
    tools.filter(|tool| !tool.is_empty()).map(str::to_owned).collect()
}
