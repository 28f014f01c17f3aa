//! Seeded damage to valid input.

use std::ops::{Deref, DerefMut};

use fastrand::Rng;
use serde_json::{Value, json};

/// What has a meaning in paths, patterns, YAML, JSON or variables, and what breaks byte offsets.
const MARKS: &[&str] = &[
    "/", "..", "../", "./", "\\", "\0", "\n", "\r", "\r\n", "\t", " ", "*", "**/", "?", "[", "]",
    "[!", "{", "}", "(", ")", ",", "|", "!", "#", "\"", "'", ": ", "- ", "---\n", "&a ", "*a", ">",
    "$", "${", ":-", "\\u", "\\ud83e", "-1", "1e999", "é", "İ", "🦀", "\u{feff}", "\u{2028}",
];

/// The source of one round's input.
pub struct Fuzzer {
    round: u64,
    random: Rng,
}

impl Fuzzer {
    /// One for each of `usual` rounds, or of `ZEITLICH_FUZZ` times as many.
    pub fn rounds(usual: u64) -> impl Iterator<Item = Self> {
        let factor = std::env::var("ZEITLICH_FUZZ").map_or(1, |it| it.parse().expect("a number"));
        (0..usual * factor).map(|round| Self { round, random: Rng::with_seed(round) })
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.usize(..items.len())]
    }

    /// `valid` with up to three changes.
    pub fn bytes(&mut self, valid: impl AsRef<[u8]>) -> Vec<u8> {
        let mut bytes = valid.as_ref().to_vec();
        for _ in 0..self.usize(1..=3) {
            let start = self.usize(..=bytes.len());
            let end = bytes.len().min(start + self.usize(..12));
            let mark = self.pick(MARKS).as_bytes();
            let (range, new) = match self.u8(..12) {
                0 => (start..bytes.len(), Vec::new()),
                1 => (start..start, mark.repeat(self.usize(..400))),
                2 => (start..end, bytes[start..end].repeat(self.usize(2..40))),
                3 | 4 => (start..end, Vec::new()),
                5 | 6 => (start..bytes.len().min(start + 1), vec![self.u8(..)]),
                _ => (start..start, mark.to_vec()),
            };
            bytes.splice(range, new);
        }
        bytes
    }

    pub fn text(&mut self, valid: &str) -> String {
        String::from_utf8_lossy(&self.bytes(valid)).into_owned()
    }

    /// `valid` with a change to one of its values. It is still JSON, so it gets past the syntax.
    pub fn json(&mut self, valid: &Value) -> Value {
        let mut places = Vec::new();
        pointers(valid, String::new(), &mut places);
        let other = valid.pointer(self.pick(&places).as_str()).unwrap().clone();
        let mut changed = valid.clone();
        let value = changed.pointer_mut(self.pick(&places).as_str()).unwrap();
        match (self.u8(..8), value) {
            (0, value) => *value = other,
            // Around the depth at which JSON can still be written, but no longer read.
            (1, value) => *value = (0..self.u8(95..130)).fold(value.take(), |it, _| json!([it])),
            (3.., Value::String(text)) => *text = self.text(text),
            (3..6, Value::Array(items)) => items.insert(self.usize(..=items.len()), other),
            (6.., Value::Array(items)) => self.shuffle(items),
            (3..5, Value::Object(fields)) => fields.retain(|_, _| self.u8(..4) > 0),
            (5.., Value::Object(fields)) => {
                let deep = (0..self.u8(115..128)).fold(json!(0), |it, _| json!([it]));
                fields.insert("other".to_owned(), if self.bool() { deep } else { other });
            }
            (_, value) => {
                let odd = json!([null, true, 0, -1, 0.5, 1e300, u64::MAX, "", [], {}]);
                *value = self.pick(odd.as_array().unwrap()).clone();
            }
        }
        changed
    }

    /// The text of `valid`, changed as JSON or, less often, as text.
    pub fn json_text(&mut self, valid: &Value) -> String {
        if self.u8(..4) == 0 { self.text(&valid.to_string()) } else { self.json(valid).to_string() }
    }
}

fn pointers(value: &Value, own: String, all: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{own}/{index}"), all);
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        pointers(field, format!("{own}/{}", key.replace('~', "~0").replace('/', "~1")), all);
    }
    all.push(own);
}

impl Deref for Fuzzer {
    type Target = Rng;

    fn deref(&self) -> &Rng {
        &self.random
    }
}

impl DerefMut for Fuzzer {
    fn deref_mut(&mut self) -> &mut Rng {
        &mut self.random
    }
}

impl Drop for Fuzzer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in round {}", self.round);
        }
    }
}
