use fastrand::Rng;

use super::*;

fn converted(schema: Value) -> Value {
    convert(&schema).unwrap().schema
}

#[test]
fn a_sound_schema_stays_as_it_is() {
    let schema = json!({
        "type": "object",
        "properties": {
            "type": {"type": ["string", "null"], "default": null, "enum": ["a", null]},
            "tree": {"$ref": "#/$defs/Tree"},
        },
        "required": ["type", "tree"],
        "additionalProperties": false,
        "$defs": {"Tree": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}},
    });
    assert_eq!(converted(schema.clone()), schema);
}

#[test]
fn older_drafts_and_slips_are_converted() {
    let number = json!({"type": "number"});
    for (written, sent) in [
        (
            json!({"items": [number], "additionalItems": false}),
            json!({"prefixItems": [number], "items": false}),
        ),
        (json!({"minimum": 1, "exclusiveMinimum": true}), json!({"exclusiveMinimum": 1})),
        (json!({"type": "int", "description": null, "enum": []}), json!({"type": "integer"})),
        (json!({"type": "any", "$ref": "other.json"}), json!({})),
        (
            json!({"properties": {"a": {"required": true}}}),
            json!({"properties": {"a": {}}, "required": ["a"]}),
        ),
        (json!("float"), number.clone()),
    ] {
        assert_eq!(converted(json!({"properties": {"it": written}}))["properties"]["it"], sent);
    }
}

#[test]
fn choices_at_the_top_move_into_the_description() {
    let by = |name: &str| json!({"properties": {"by": {"const": name}, name: {}}, "required": ["by", name]});
    let by_either = json!({"anyOf": [{"const": "$id"}, {"const": "name"}]});
    let expected = json!({
        "type": "object",
        "properties": {"by": by_either, "id": {}, "name": {}},
        "required": ["by"],
        "description": "Give id, or name.",
    });
    assert_eq!(converted(json!({"oneOf": [by("$id"), by("name")]})), expected);
}

#[test]
fn a_reference_outlives_the_move_of_its_target() {
    let pair = json!({"items": [{"type": "number"}, {"$ref": "#/properties/$at/items/0"}]});
    let schema = converted(json!({"properties": {"$at": pair}}));
    let second = &schema["properties"]["at"]["prefixItems"][1];
    assert_eq!(references::target(&schema, second), Some(&json!({"type": "number"})));
}

#[cfg(all(feature = "anthropic", feature = "openai"))]
fn random_schema(random: &mut Rng, depth: usize) -> Value {
    const NAMES: [&str; 6] = ["a", "$a", "a b", "", "é", "a_2"];
    const REFERENCES: [&str; 5] = ["#", "#/properties/a", "#/definitions/a", "#/anyOf/0", "#/none"];

    let mut schema = json!({});
    for _ in 0..random.usize(..4).min(depth) {
        let (name, inner) = (NAMES[random.usize(..6)], random_schema(random, depth - 1));
        let (keyword, value) = match random.u8(..9) {
            0..3 => ("properties", json!({name: inner, "a": {"type": "array"}})),
            3 => ("definitions", json!({"a": inner})),
            4 => (["anyOf", "oneOf", "allOf", "items"][random.usize(..4)], json!([inner])),
            5 => ("$ref", json!(REFERENCES[random.usize(..5)])),
            6 => ("required", json!([name])),
            7 => (["not", "items", "if", "then"][random.usize(..4)], inner),
            _ => (["type", "properties", "enum", "required"][random.usize(..4)], json!(null)),
        };
        schema[keyword] = value;
    }
    schema
}

#[test]
#[cfg(all(feature = "anthropic", feature = "openai"))]
fn the_clients_take_whatever_is_converted() {
    use crate::model::{Anthropic, Model, OpenAi};
    use crate::tool::ToolSpec;

    let (claude, gpt) = (Anthropic::new("m", "key"), OpenAi::new("m", "key"));
    let (mut random, mut kept) = (Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let written = random_schema(&mut random, 4);
        let Ok(Converted { mut schema, own_arguments }) = convert(&written) else { continue };
        kept += 1;
        assert_eq!(
            claude.check(&[ToolSpec::new("t", "", schema.clone())]).err().map(|it| it.to_string()),
            None
        );
        // OpenAI takes nothing beside a reference, and such a tool is left out for it alone.
        if let Err(why) = gpt.check(&[ToolSpec::new("t", "", schema.clone())]) {
            assert!(why.to_string().contains("both `$ref` and `anyOf`"), "{why}: {written}");
        }
        assert!(own_arguments.keys().all(|name| schema["properties"].get(name).is_some()));
        let root = schema.clone();
        walk::each(&mut schema, &mut |node| {
            assert!(!node.get("items").is_some_and(Value::is_array), "{written}");
            let node = json!(node);
            assert!(node["$ref"].is_null() || references::target(&root, &node).is_some());
        });
    }
    assert!(kept > 2500, "{kept}");
}
