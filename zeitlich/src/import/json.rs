//! JSON as JavaScript writes it.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Reason;
use crate::util::text::keep_ends;

/// An error names the field that is wrong.
pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Reason> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let value = serde_path_to_error::deserialize(&mut reader);
    let value = value.map_err(|error| keep_ends(&error.to_string(), 300).replace('\n', " "))?;
    reader.end().map(|()| value).map_err(|error| error.to_string())
}

/// Refuses a value that a thread could not be read back with.
pub(super) fn storable(what: &str, value: Value) -> Result<Value, Reason> {
    crate::util::json::too_deep(&value).map_or(Ok(value), |why| Err(format!("{what} {why}")))
}

/// Replaces each half of a surrogate pair that stands alone, as it does in a string that
/// JavaScript has cut inside an emoji.
pub(super) fn well_formed(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::Borrowed(json);
    let mut next = 0;
    for (at, _) in json.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => next = at + 12,
            (Some(0xD800..0xE000), _) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_read_as_lossy_utf16() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["\\ud83e", "\\uDD80", "\\\\", "ud83e", "é"];
        let units: [&[u16]; 5] = [&[0xD83E], &[0xDD80], &[92], &[117, 100, 56, 51, 101], &[0xE9]];
        for _ in 0..500 {
            let picks: Vec<_> = (0..random.usize(..8)).map(|_| random.usize(..5)).collect();
            let json: String = picks.iter().map(|&pick| pieces[pick]).collect();
            let units: Vec<_> = picks.iter().flat_map(|&pick| units[pick]).copied().collect();
            let read: String = parse(&well_formed(&format!("\"{json}\""))).unwrap();
            assert_eq!(read, String::from_utf16_lossy(&units));
        }
    }
}
