//! Reading and writing users' types as JSON, without losing anything on the way.

mod writable;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::json::too_deep;
use super::text::keep_ends;

/// Takes the place of a field, to see whether a type looks at it.
const MARK: &str = "zeitlich probes this field";

/// Each costs a pass over the value.
const MOST_PROBES: usize = 64;

/// Parses `json`. The error names the field.
pub(crate) fn parse<T: DeserializeOwned>(json: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| at(error.path(), error.inner()))
}

/// [`parse`], which also refuses a value with a field that writing the `T` back would drop.
pub(crate) fn parse_whole<T: DeserializeOwned + Serialize>(json: &Value) -> Result<T, String> {
    parse_checking(json, is_read::<T>)
}

/// [`parse_whole`] for a value that is never written back, so a field that is only read counts too.
pub(crate) fn parse_known<T: DeserializeOwned + Serialize>(json: &Value) -> Result<T, String> {
    parse_checking(json, |json, paths| {
        is_read::<T>(json, paths) || T::deserialize(marked(json, paths, &[MARK].into())).is_err()
    })
}

/// `has` says whether a `T` has the fields that it does not write back.
fn parse_checking<T: DeserializeOwned + Serialize>(
    json: &Value,
    has: fn(&Value, &[Path]) -> bool,
) -> Result<T, String> {
    let value = parse(json)?;
    let written = serde_json::to_value(&value).map_err(|why| why.to_string())?;
    let mut missing = BTreeMap::new();
    find_missing(json, &written, &mut Vec::new(), &mut Vec::new(), &mut missing);
    // A map's keys can make any number of places, so each name gets its turn first.
    let mut names = BTreeSet::new();
    let (first, again): (Vec<_>, Vec<_>) =
        missing.iter().partition(|(place, _)| names.insert(place.last()));
    let mut places = first.into_iter().chain(again).take(MOST_PROBES).map(|(_, paths)| paths);
    // A field may be missing only because it has an alias, or is skipped while it has its default.
    match places.find(|paths| !has(json, paths)) {
        Some(paths) => Err(format!("the field `{}` would be dropped", paths[0].join("."))),
        None => Ok(value),
    }
}

/// The JSON of `value`, unless that would not give it back. The error names the field.
pub(crate) fn write<T: DeserializeOwned + Serialize>(value: &T) -> Result<Value, String> {
    let json = serde_path_to_error::serialize(value, serde_json::value::Serializer)
        .map_err(|error| at(error.path(), error.inner()))?;
    if let Some(why) = too_deep(&json) {
        return Err(format!("it {why}"));
    }
    serde_path_to_error::serialize(value, writable::Check)
        .map_err(|error| at(error.path(), error.inner()))?;
    parse_whole::<T>(&json).map(|_| json)
}

fn at(path: &serde_path_to_error::Path, why: impl Display) -> String {
    let why = match path.iter().next() {
        Some(_) => format!("at `{path}`: {why}"),
        None => why.to_string(),
    };
    // serde quotes a wrong string in full.
    keep_ends(&why, 500).into_owned()
}

type Path = Vec<String>;

/// Collects the paths of the fields that `written` lacks and that hold anything. A place is a path
/// without its indices.
fn find_missing<'a>(
    stored: &'a Value,
    written: &Value,
    path: &mut Path,
    place: &mut Vec<&'a str>,
    missing: &mut BTreeMap<Vec<&'a str>, Vec<Path>>,
) {
    match stored {
        Value::Object(stored) if written.is_object() || written.is_null() => {
            for (name, field) in stored.iter().filter(|(_, field)| !is_empty(field)) {
                path.push(name.clone());
                place.push(name);
                if written.get(name).is_none() {
                    missing.entry(place.clone()).or_default().push(path.clone());
                }
                find_missing(field, &written[name], path, place, missing);
                path.pop();
                place.pop();
            }
        }
        Value::Array(stored) => {
            for (index, item) in stored.iter().enumerate().filter(|(_, it)| has_parts(it)) {
                path.push(index.to_string());
                find_missing(item, &written[index], path, place, missing);
                path.pop();
            }
        }
        _ => {}
    }
}

fn has_parts(value: &Value) -> bool {
    value.is_object() || value.is_array()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}

/// Whether a `T` looks at these fields: it then refuses a mark in their place, or keeps it.
fn is_read<T: DeserializeOwned + Serialize>(json: &Value, paths: &[Path]) -> bool {
    let marked = marked(json, paths, &MARK.into());
    let written = T::deserialize(&marked).and_then(|value| serde_json::to_string(&value));
    written.ok().is_none_or(|written| written.contains(MARK))
}

fn marked(json: &Value, paths: &[Path], mark: &Value) -> Value {
    let mut marked = json.clone();
    for path in paths {
        let field = path.iter().try_fold(&mut marked, |value, step| match value {
            Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            other => other.get_mut(step),
        });
        if let Some(field) = field {
            field.clone_from(mark);
        }
    }
    marked
}

#[cfg(test)]
mod tests;
