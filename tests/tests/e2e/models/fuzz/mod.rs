//! Seeded damage to what the clients parse.

mod schemas;
mod streams;

use fastrand::Rng;
use serde_json::{Value, json};

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| json!({ "a": inner }))
}

/// The pointers of a value and of all within it.
fn places(value: &Value, pointer: &str, found: &mut Vec<String>) {
    found.push(pointer.to_owned());
    let escaped = |name: &str| name.replace('~', "~0").replace('/', "~1");
    for (name, inner) in value.as_object().into_iter().flatten() {
        places(inner, &format!("{pointer}/{}", escaped(name)), found);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        places(inner, &format!("{pointer}/{index}"), found);
    }
}

fn any_place(random: &mut Rng, value: &Value) -> String {
    let mut found = Vec::new();
    places(value, "", &mut found);
    found.swap_remove(random.usize(..found.len()))
}

/// Replaces, adds, repeats or removes something within `value`. New values are odd ones or pieces
/// of `donor`, and new fields have one of the `names`.
fn mutate(random: &mut Rng, value: &mut Value, donor: &Value, names: &str) {
    let new = match random.usize(..8) {
        0..3 => donor.pointer(&any_place(random, donor)).unwrap().clone(),
        3 => nested(random.usize(90..130)),
        _ => {
            let odd = json!([
                null,
                true,
                false,
                0,
                1,
                -1,
                0.5,
                u64::MAX,
                "",
                " ",
                "é\u{0}",
                "{",
                "#",
                [],
                [[]],
                {}
            ]);
            random.choice(odd.as_array().unwrap()).unwrap().clone()
        }
    };
    let place = any_place(random, value);
    match (value.pointer_mut(&place).unwrap(), random.usize(..4)) {
        (Value::Object(fields), 0 | 1) => {
            let name = random.choice(Vec::from_iter(names.split_whitespace())).unwrap();
            fields.insert(name.to_owned(), new);
        }
        (Value::Object(fields), 2) => fields.retain(|_, _| random.usize(..3) > 0),
        (Value::Array(items), 0 | 1) => items.extend(items.clone()),
        (old, _) => *old = new,
    }
}
