//! Filling in `${NAME}`, and what other clients write for it.

use std::env;
use std::path::{MAIN_SEPARATOR_STR, Path};

use serde_json::Value;

/// What placeholders stand for in one file.
#[derive(Clone, Copy)]
pub(super) struct Placeholders<'a> {
    /// The project that the file belongs to.
    pub(super) project: &'a Path,
    /// The file's `inputs`, which VS Code asks a person for.
    pub(super) inputs: &'a Value,
}

impl Placeholders<'_> {
    /// Any other `$` or `{` is text. What came from the environment is added to `secrets`.
    pub(super) fn fill(&self, text: &str, secrets: &mut Vec<String>) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('{') {
            let (inside, next) = after.split_once('}').unwrap_or_default();
            let (plain, value) = match before.strip_suffix('$') {
                Some(plain) => (plain, self.value(inside, secrets)?),
                None if inside.starts_with("env:") || inside.starts_with("file:") => {
                    (before, self.value(inside, secrets)?)
                }
                None => (before, None),
            };
            match &value {
                Some(value) => filled.extend([plain, value]),
                None => filled.extend([before, "{"]),
            }
            rest = if value.is_some() { next } else { after };
        }
        Ok(filled + rest)
    }

    /// None if it is no placeholder.
    fn value(&self, inside: &str, secrets: &mut Vec<String>) -> Result<Option<String>, String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let known = match inside {
            "workspaceFolder" | "workspaceRoot" => Some(text(self.project)),
            "workspaceFolderBasename" => self.project.file_name().map(|name| text(name.as_ref())),
            "userHome" => env::home_dir().map(|home| text(&home)),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.to_owned()),
            _ => None,
        };
        if known.is_some() {
            return Ok(known);
        }
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
        match name.split_once(':') {
            Some(("input", id)) => {
                let mut inputs = self.inputs.as_array().into_iter().flatten();
                let default =
                    inputs.find(|input| input["id"] == id).and_then(|it| it["default"].as_str());
                let name = id.replace(|it: char| !it.is_ascii_alphanumeric(), "_").to_uppercase();
                variable(&name, default, secrets).map(Some)
            }
            Some((kind @ ("command" | "config" | "file"), _)) => Err(format!(
                "a placeholder of the kind `{kind}:` cannot be filled in; use `${{NAME}}`"
            )),
            Some(("env", name)) if is_name(name) => variable(name, default, secrets).map(Some),
            None if is_name(name) => variable(name, default, secrets).map(Some),
            _ => Ok(None),
        }
    }
}

pub(super) fn variable(
    name: &str,
    default: Option<&str>,
    secrets: &mut Vec<String>,
) -> Result<String, String> {
    if !is_name(name) {
        return Err("a variable's name takes letters, digits and `_`".to_owned());
    }
    let value = env::var(name).ok().filter(|it| !it.is_empty() || default.is_none());
    secrets.extend(value.clone());
    value.or(default.map(str::to_owned)).ok_or_else(|| format!("set the variable `{name}`"))
}

/// A value that is `$NAME` or `Bearer $NAME`, with the braces that it lacks.
///
/// A password may start with `$`, so this is only for a variable that is set.
pub(super) fn with_braces(value: &str) -> Option<String> {
    let (scheme, name) = value.split_once('$')?;
    let is_variable =
        matches!(scheme, "" | "Bearer ") && is_name(name) && env::var_os(name).is_some();
    is_variable.then(|| format!("{scheme}${{{name}}}"))
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}
