//! The top level that services demand: one object, whose arguments have plain names.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::walk::Node;
use super::{Converted, references};

/// How many schemas may make up the top level. It also ends a loop of references.
const MAX_PARTS: usize = 256;
const MAX_NAME_BYTES: usize = 64;
/// What is merged into the top level, and what services refuse there.
const REMOVED: [&str; 10] =
    ["$ref", "allOf", "anyOf", "const", "else", "enum", "if", "not", "oneOf", "then"];

/// The arguments of a schema and of its parts.
#[derive(Default)]
struct Shape {
    /// Each with the schemas that it has in the parts.
    arguments: BTreeMap<String, Vec<Value>>,
    required: Vec<String>,
    /// For each `anyOf` or `oneOf`, what each of its choices requires.
    choices: Vec<Vec<Vec<String>>>,
}

pub(super) fn flatten(root: &Value) -> Result<Converted, String> {
    let kind = &root["type"];
    if !(kind.is_null() || kind == "object" || list(kind).any(|it| it == "object")) {
        return Err(format!("has the type {kind}, and arguments are an object"));
    }
    let shape = Shape::of(root, root, &mut 0)?;
    let names = plain_names(shape.arguments.keys());
    let plain = |own: &String| names.get(own).unwrap_or(own).clone();

    let mut top: Node = root.as_object().cloned().unwrap_or_default();
    top.retain(|keyword, _| !REMOVED.contains(&keyword.as_str()));
    let arguments = shape.arguments.iter().map(|(name, schemas)| match &schemas[..] {
        [schema] => (plain(name), schema.clone()),
        schemas => (plain(name), json!({"anyOf": schemas})),
    });
    top.insert("type".to_owned(), json!("object"));
    top.insert("properties".to_owned(), arguments.collect());
    // Gemini refuses a required argument that is not described.
    let required = shape.required.iter().filter(|name| shape.arguments.contains_key(*name));
    if top.contains_key("required") || !shape.required.is_empty() {
        top.insert("required".to_owned(), required.map(plain).collect());
    }
    for choices in &shape.choices {
        let set = |names: &Vec<String>| Vec::from_iter(names.iter().map(plain)).join(" and ");
        let sets = Vec::from_iter(choices.iter().map(set)).join(", or ");
        let before = top.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{before} Give {sets}.");
        top.insert("description".to_owned(), json!(description.trim()));
    }
    let own_arguments = names.into_iter().map(|(own, plain)| (plain, own)).collect();
    Ok(Converted { schema: top.into(), own_arguments })
}

impl Shape {
    fn of(root: &Value, schema: &Value, parts: &mut usize) -> Result<Self, String> {
        *parts += 1;
        if *parts > MAX_PARTS {
            return Err(format!(
                "holds itself, or has more than {MAX_PARTS} parts at its top level"
            ));
        }
        let mut shape = Self::default();
        for (name, argument) in schema["properties"].as_object().into_iter().flatten() {
            shape.add(name, argument);
        }
        shape.require(list(&schema["required"]).filter_map(Value::as_str));
        for part in references::target(root, schema).into_iter().chain(list(&schema["allOf"])) {
            let part = Self::of(root, part, parts)?;
            shape.add_arguments_of(&part);
            shape.require(part.required.iter().map(String::as_str));
            shape.choices.extend(part.choices);
        }
        for keyword in ["anyOf", "oneOf"] {
            let choices = list(&schema[keyword]).map(|choice| Self::of(root, choice, parts));
            shape.add_choices(&choices.collect::<Result<Vec<_>, _>>()?);
        }
        for branch in ["then", "else"].into_iter().filter_map(|keyword| schema.get(keyword)) {
            shape.add_arguments_of(&Self::of(root, branch, parts)?);
        }
        Ok(shape)
    }

    fn add_choices(&mut self, choices: &[Self]) {
        for choice in choices {
            self.add_arguments_of(choice);
            let in_all = |name: &&String| choices.iter().all(|it| it.required.contains(name));
            self.require(choice.required.iter().filter(in_all).map(String::as_str));
        }
        let own = |choice: &Self| {
            Vec::from_iter(choice.required.iter().filter(|it| !self.required.contains(it)).cloned())
        };
        let sets: Vec<_> = choices.iter().map(own).collect();
        if !sets.is_empty() && sets.iter().all(|set| !set.is_empty()) {
            self.choices.push(sets);
        }
    }

    fn add_arguments_of(&mut self, other: &Self) {
        for (name, schemas) in &other.arguments {
            schemas.iter().for_each(|schema| self.add(name, schema));
        }
    }

    fn add(&mut self, name: &str, schema: &Value) {
        let schemas = self.arguments.entry(name.to_owned()).or_default();
        if !schemas.contains(schema) {
            schemas.push(schema.clone());
        }
    }

    fn require<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        for name in names {
            if !self.required.iter().any(|it| it == name) {
                self.required.push(name.to_owned());
            }
        }
    }
}

/// A new name for each that Claude refuses. Threads hold them, so they must not change.
fn plain_names<'a>(own: impl Iterator<Item = &'a String>) -> BTreeMap<String, String> {
    let is_odd = |letter: char| !(letter.is_ascii_alphanumeric() || "_.-".contains(letter));
    let is_plain =
        |name: &&String| (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(is_odd);
    let (plain, odd): (Vec<_>, Vec<_>) = own.partition(is_plain);
    let mut taken: BTreeSet<_> = plain.into_iter().cloned().collect();
    let mut rename = |own: &String| {
        let stem = own.replace(is_odd, "_");
        let stem = Some(stem.trim_matches('_')).filter(|it| !it.is_empty()).unwrap_or("argument");
        let (mut name, mut number) = (format!("{stem:.MAX_NAME_BYTES$}"), 1);
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem:.50}_{number}");
        }
        name
    };
    odd.into_iter().map(|own| (own.clone(), rename(own))).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
