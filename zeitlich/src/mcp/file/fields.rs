//! Reading an object's fields one by one, so that what is left at the end is known.

use std::collections::BTreeMap;

use serde_json::Value;

/// Clients write `disabledTools` or `disabled_tools`, so letter case, `_` and `-` do not count.
pub(super) struct Fields<'a> {
    /// By plain name, each with the name that the file has.
    unread: BTreeMap<String, (&'a str, &'a Value)>,
    /// What `${NAME}` has stood for.
    pub(super) from_environment: Vec<String>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(object: &'a Value) -> Result<Self, String> {
        let mut unread = BTreeMap::new();
        for (name, value) in object.as_object().ok_or("it must be an object")? {
            let is_comment = name.starts_with(['_', '$', '/', '#']);
            if !(is_comment || value.is_null())
                && let Some((twin, _)) = unread.insert(plain(name), (name.as_str(), value))
            {
                return Err(format!("it has both `{twin}` and `{name}`; remove one"));
            }
        }
        Ok(Self { unread, from_environment: Vec::new() })
    }

    pub(super) fn take(&mut self, name: &str) -> Option<(&'a str, &'a Value)> {
        self.unread.remove(&plain(name))
    }

    pub(super) fn first_unread(&self) -> Option<&'a str> {
        self.unread.values().next().map(|(name, _)| *name)
    }

    pub(super) fn flag(&mut self, name: &str) -> Result<Option<bool>, String> {
        let Some((name, value)) = self.take(name) else { return Ok(None) };
        value.as_bool().map(Some).ok_or_else(|| format!("`{name}` must be true or false"))
    }

    /// Rounded up. It may be in quotes, as when it comes from a variable.
    pub(super) fn number(&mut self, name: &str) -> Result<Option<u64>, String> {
        let Some((name, value)) = self.take(name) else { return Ok(None) };
        let number = self.text_in(name, value)?.trim().parse::<f64>().ok();
        let number = number.filter(|it| it.is_finite() && *it > 0.0).map(|it| it.ceil() as u64);
        number.map(Some).ok_or_else(|| format!("`{name}` must be a number above 0"))
    }

    pub(super) fn text(&mut self, name: &str) -> Result<Option<String>, String> {
        self.take(name).map(|(name, value)| self.text_in(name, value)).transpose()
    }

    pub(super) fn list(&mut self, name: &str) -> Result<Option<Vec<String>>, String> {
        self.take(name).map(|(name, value)| self.list_in(name, value)).transpose()
    }

    pub(super) fn pairs(&mut self, name: &str) -> Result<Vec<(&'a String, String)>, String> {
        let Some((name, value)) = self.take(name) else { return Ok(Vec::new()) };
        let pairs = value.as_object().ok_or_else(|| format!("`{name}` must be an object"))?;
        pairs.iter().map(|(key, value)| Ok((key, self.text_in(name, value)?))).collect()
    }

    pub(super) fn list_in(&mut self, name: &str, value: &Value) -> Result<Vec<String>, String> {
        let items = value.as_array().ok_or_else(|| format!("`{name}` must be a list"))?;
        items.iter().map(|item| self.text_in(name, item)).collect()
    }

    fn text_in(&mut self, name: &str, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => self.expand(text),
            Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
            _ => Err(format!("`{name}` has something else where a string belongs")),
        }
    }

    /// Fills in `${NAME}` and `${NAME:-default}`. Any other `$` is text.
    fn expand(&mut self, text: &str) -> Result<String, String> {
        let mut pieces = text.split("${");
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (inside, after) = piece.split_once('}').unwrap_or_default();
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
            if name.is_empty() || name.contains(|it: char| !it.is_ascii_alphanumeric() && it != '_')
            {
                expanded.extend(["${", piece]);
                continue;
            }
            let value = std::env::var(name).ok().filter(|it| !it.is_empty() || default.is_none());
            self.from_environment.extend(value.clone());
            let value = value.as_deref().or(default);
            expanded.extend([value.ok_or_else(|| format!("set the variable `{name}`"))?, after]);
        }
        Ok(expanded)
    }
}

fn plain(name: &str) -> String {
    name.trim().replace(['_', '-'], "").to_lowercase()
}
