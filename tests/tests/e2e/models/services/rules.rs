//! What more than one service demands of a request.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use base64::Engine as _;
use serde_json::Value;
use zeitlich::model::StopReason;
use zeitlich::testing::conformance::{FakeService, Received, Script};

pub type Checked<T = ()> = Result<T, String>;

pub fn require(holds: bool, otherwise: impl ToString) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.to_string()) }
}

pub fn has_bearer(request: &Received) -> bool {
    request.header("authorization") == Some(&format!("Bearer {}", FakeService::KEY))
}

/// An object with no field that is not among the words of `known`.
pub fn only(object: &Value, known: &str) -> Checked {
    let mut fields = object.as_object().ok_or_else(|| format!("{object} is no object"))?.keys();
    let unknown = fields.find(|field| !known.split(' ').any(|it| it == *field));
    unknown.map_or(Ok(()), |field| Err(format!("the field `{field}` is unknown")))
}

/// A value that is absent, or one of the words of `known`.
pub fn among(value: &Value, known: &str) -> Checked {
    let is_known = value.is_null() || known.split(' ').any(|it| value == it);
    require(is_known, format_args!("{value} is not one of: {known}"))
}

/// What is left of `script` if it may have `limit` tokens. Thinking comes first, and uses them up.
pub fn within(script: &Script, limit: Option<u64>) -> Script {
    let mut script = script.clone();
    if let Some(limit) = limit.filter(|limit| script.usage.output_tokens > *limit) {
        (script.text, script.calls) = Default::default();
        (script.usage.output_tokens, script.stop) = (limit, Some(StopReason::TokenLimit));
    }
    script
}

pub fn each(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn some<'a>(object: &'a Value, field: &str) -> Checked<&'a [Value]> {
    Some(each(&object[field]))
        .filter(|it| !it.is_empty())
        .ok_or_else(|| format!("`{field}` is empty"))
}

pub fn words<'a>(object: &'a Value, field: &str) -> Checked<&'a str> {
    let text = object[field].as_str().filter(|it| !it.trim().is_empty());
    text.ok_or_else(|| format!("`{field}` is blank"))
}

pub fn identifier<'a>(object: &'a Value, field: &str) -> Checked<&'a str> {
    let name = words(object, field)?;
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    require(is_plain && name.len() <= 64, format_args!("`{name}` is not valid")).map(|()| name)
}

pub fn media(media_type: &str, base64: &Value, known: &str) -> Checked {
    require(
        known.split(' ').any(|it| it == media_type),
        format_args!("`{media_type}` is not supported"),
    )?;
    let bytes =
        base64::engine::general_purpose::STANDARD.decode(base64.as_str().unwrap_or_default());
    require(bytes.is_ok_and(|it| !it.is_empty()), "the data is not base64")
}

pub const IMAGES: &str = "image/png image/jpeg image/gif image/webp";

pub fn data_url(url: &Value, known: &str) -> Checked {
    let parts = url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
    let (media_type, data) = parts.ok_or("the URL is not a data URL")?;
    media(media_type, &data.into(), known)
}

/// Sees that ids are unique, and that each call is answered once before anything else is said.
#[derive(Default)]
pub struct Pairing<'a> {
    seen: HashSet<&'a str>,
    open: Vec<&'a str>,
}

impl<'a> Pairing<'a> {
    pub fn call(&mut self, id: &'a str) -> Checked {
        self.open.push(id);
        require(self.seen.insert(id), format_args!("the id `{id}` is repeated"))
    }

    pub fn result(&mut self, id: &str) -> Checked {
        let found = self.open.iter().position(|it| *it == id);
        self.open.remove(found.ok_or_else(|| format!("`{id}` answers no call"))?);
        Ok(())
    }

    pub fn settled(&self) -> Checked {
        require(self.open.is_empty(), format_args!("the calls {:?} have no results", self.open))
    }

    pub fn has_calls(&self) -> bool {
        !self.seen.is_empty()
    }
}

/// A signature, in valid base64, that holds `token` and is good only in this `context`.
pub fn seal(token: &str, context: impl Hash) -> String {
    let token = token.to_owned() + &"A".repeat(token.len().next_multiple_of(4) - token.len());
    let mut hasher = DefaultHasher::new();
    (&token, context).hash(&mut hasher);
    format!("{token}{:016x}", hasher.finish())
}

pub fn check_seal(signature: &Value, context: impl Hash) -> Checked {
    let signature = signature.as_str().unwrap_or_default();
    let token = signature.get(..signature.len().saturating_sub(16)).unwrap_or_default();
    require(
        seal(token, context) == signature,
        format_args!("the signature `{signature}` is not valid here"),
    )
}

/// Every object within some JSON.
pub fn nodes(json: &Value) -> Vec<&Value> {
    match json {
        Value::Object(fields) => fields.values().flat_map(nodes).chain([json]).collect(),
        other => each(other).iter().flat_map(nodes).collect(),
    }
}

pub fn is_a(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || each(&schema["type"]).contains(&kind.into())
}

pub fn object_schema(schema: &Value) -> Checked {
    let is_plain = ["oneOf", "anyOf", "allOf"].iter().all(|it| schema.get(it).is_none());
    require(schema["type"] == "object" && is_plain, "a schema's top level must be a plain object")
}

pub fn claude_schema(schema: &Value) -> Checked {
    let mut names = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
    let is_plain =
        |name: &String| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it));
    require(names.all(is_plain), "property keys should match the pattern")?;
    object_schema(schema)
}

pub fn schema_with_items(schema: &Value) -> Checked {
    let is_bare = |it: &&Value| is_a(it, "array") && !it["items"].is_object();
    require(!nodes(schema).iter().any(is_bare), "an array schema is missing `items`")?;
    object_schema(schema)
}

/// What strict mode demands.
pub fn closed(schema: &Value) -> Checked {
    nodes(schema).into_iter().try_for_each(|node| {
        require(node.get("oneOf").is_none(), "`oneOf` is not permitted")?;
        let fields = node["properties"].as_object().into_iter().flat_map(|it| it.keys());
        let is_closed = node["additionalProperties"] == false
            && fields.into_iter().all(|it| each(&node["required"]).contains(&it.as_str().into()));
        require(!is_a(node, "object") || is_closed, format_args!("{node} is not closed"))
    })
}

pub fn server_sent(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    events.into_iter().map(crate::models::wire::event).collect::<String>().into_bytes()
}

/// The page that a fake cites for all of its text when it may search.
pub const PAGE: (&str, &str) = ("https://example.com/crabs", "Crabs");

/// The model of a path at Vertex AI.
pub fn vertex_model<'a>(
    target: &'a str,
    version: &str,
    publisher: &str,
    method: &str,
) -> Option<&'a str> {
    let place = format!("/{version}/projects/p/locations/global/publishers/{publisher}/models/");
    target.strip_prefix(&place)?.strip_suffix(method)
}

/// What Claude demands of a schema that it is to enforce.
pub fn claude_output_schema(schema: &Value) -> Checked {
    let bounds = ["minimum", "maximum", "minLength", "maxLength", "maxItems"];
    let is_bounded =
        |node: &&Value| bounds.iter().any(|it| node.get(it).is_some_and(Value::is_number));
    require(!nodes(schema).iter().any(is_bounded), "output schema: bounds are not supported")?;
    require(!nodes(schema).iter().any(|it| it["$ref"] == "#"), "output schema: recursion")?;
    closed(schema)
}

/// What a fake says has answered, when it is asked for `model`.
pub fn served(model: &Value) -> String {
    format!("{}-20261201", model.as_str().unwrap_or_default())
}
