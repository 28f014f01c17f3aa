//! Any JSON as a tool's schema is adapted or refused, in bounded time and space.

use fastrand::Rng;
use serde_json::{Value, json};
use zeitlich::model::ModelErrorKind::Rejected;
use zeitlich::model::SchemaStyle::{self, Closed, Inlined, Plain};
use zeitlich::model::{Model, ModelError};
use zeitlich::tool::ToolSpec;

use super::{any_place, mutate};
use crate::models::client::{Client, assert_error, set};
use crate::models::schemas::{generate, object};
use crate::models::services::Api;

const KEYWORDS: &str = "$ref $defs type properties required items prefixItems minItems anyOf oneOf \
    allOf not const enum additionalProperties patternProperties";

fn check(api: Api, style: SchemaStyle, schema: &Value) -> Result<(), ModelError> {
    // A check sends nothing.
    let model = set!(api.client("http://127.0.0.1:1"), schema_style(style));
    model.check(&[ToolSpec::new("plant", "", schema.clone())])
}

#[test]
fn a_damaged_schema_is_adapted_or_refused() {
    let mut counts = [0, 0];
    for seed in 0..1000 {
        let random = &mut Rng::with_seed(seed);
        let [field, a, b] = [(); 3].map(|()| generate(random, 3));
        let mut schema = object(field, json!({ "a": a, "b": b }));
        for _ in 0..random.usize(1..5) {
            let reference = json!({ "$ref": format!("#{}", any_place(random, &schema)) });
            let donor = if random.bool() { reference } else { schema.clone() };
            mutate(random, &mut schema, &donor, KEYWORDS);
        }
        // Gemini has the most rules of its own, and OpenAI's are among them.
        for api in [Api::Anthropic, Api::Gemini] {
            for style in [Plain, Inlined, Closed] {
                let outcome = check(api, style, &schema);
                counts[usize::from(outcome.is_ok())] += 1;
                if let Err(error) = outcome {
                    assert_error(&error, Rejected, &["the tool `plant`: its "]);
                }
            }
        }
    }
    assert!(counts.iter().all(|&count| count > 600), "{counts:?}");
}

#[test]
fn a_name_that_is_required_twice_does_not_double_the_work() {
    let level = |inner, _| json!({ "type": "object", "properties": { "x": inner }, "required": ["x", "x"] });
    let deep = (0..45).fold(json!({ "type": "string" }), level);
    let schema = object(json!({ "$ref": "#/$defs/a" }), json!({ "a": deep }));
    // It takes 45 steps or 2^45, so any limit tells them apart.
    let (done, is_done) = std::sync::mpsc::channel();
    std::thread::spawn(move || done.send(check(Api::Gemini, Plain, &schema).is_ok()));
    assert_eq!(is_done.recv_timeout(std::time::Duration::from_secs(60)), Ok(true));
}

#[test]
fn long_texts_are_not_copied_without_limit() {
    let (long, reference) = ("a".repeat(1 << 20), json!({ "$ref": "#/$defs/a" }));
    let many = json!({ "anyOf": vec![reference.clone(); 5000] });
    let described = object(many.clone(), json!({ "a": { "description": long } }));
    assert_error(&check(Api::Chat, Inlined, &described).unwrap_err(), Rejected, &["too large"]);

    let named = json!({ "a": { "properties": { &long: many }, "required": [long] } });
    let error = check(Api::Gemini, Plain, &object(reference, named)).unwrap_err();
    assert_error(&error, Rejected, &["`it` holds fields whose names are too long"]);
}
