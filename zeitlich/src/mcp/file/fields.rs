//! Reading an object's fields one by one, so that what is left at the end is known.

use std::collections::BTreeMap;

use serde_json::Value;

use super::placeholders::{self, Placeholders};

/// Clients write `disabledTools` or `disabled_tools`, so letter case, `_` and `-` do not count.
pub(super) struct Fields<'a> {
    /// By plain name, each with the name that the file has.
    unread: BTreeMap<String, (&'a str, &'a Value)>,
    pub(super) placeholders: Placeholders<'a>,
    /// What `${NAME}` has stood for.
    pub(super) from_environment: Vec<String>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(object: &'a Value, placeholders: Placeholders<'a>) -> Result<Self, String> {
        let mut unread = BTreeMap::new();
        for (name, value) in object.as_object().ok_or("it must be an object")? {
            let is_comment = name.starts_with(['_', '$', '/', '#']);
            if !(is_comment || value.is_null())
                && let Some((twin, _)) = unread.insert(plain(name), (name.as_str(), value))
            {
                return Err(format!("it has both `{twin}` and `{name}`; remove one"));
            }
        }
        Ok(Self { unread, placeholders, from_environment: Vec::new() })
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
        let pair = |(key, value): (&'a String, &Value)| {
            let braced = value.as_str().and_then(placeholders::with_braces).map(Value::from);
            Ok((key, self.text_in(name, braced.as_ref().unwrap_or(value))?))
        };
        pairs.iter().filter(|(_, value)| !value.is_null()).map(pair).collect()
    }

    /// The one text that it has under any of these names.
    pub(super) fn text_of_any(&mut self, names: &[&str]) -> Result<Option<String>, String> {
        let mut found = Vec::new();
        for name in names {
            found.extend(self.text(name)?);
        }
        if found.len() > 1 {
            return Err(format!("it has more than one of `{}`; keep one", names.join("`, `")));
        }
        Ok(found.pop())
    }

    pub(super) fn variable(&mut self, name: &str) -> Result<String, String> {
        placeholders::variable(name, None, &mut self.from_environment)
    }

    pub(super) fn list_in(&mut self, name: &str, value: &Value) -> Result<Vec<String>, String> {
        let items = value.as_array().ok_or_else(|| format!("`{name}` must be a list"))?;
        items.iter().map(|item| self.text_in(name, item)).collect()
    }

    pub(super) fn text_in(&mut self, name: &str, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => self.placeholders.fill(text, &mut self.from_environment),
            Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
            _ => Err(format!("`{name}` has something else where a string belongs")),
        }
    }
}

fn plain(name: &str) -> String {
    name.trim().replace(['_', '-'], "").to_lowercase()
}
