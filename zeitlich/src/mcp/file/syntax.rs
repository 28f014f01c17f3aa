//! From a file's bytes to its data. No message quotes any of it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use jsonc_parser::ParseOptions;
use serde_json::Value;

const MAX_BYTES: usize = 1 << 20;

/// JSON with comments and trailing commas, and nothing else that would hide a mistake.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_hexadecimal_numbers: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_non_finite_numbers: false,
    allow_single_quoted_strings: false,
    allow_unary_plus_numbers: false,
};

pub(super) fn text(path: &Path) -> Result<String, (String, Option<io::Error>)> {
    let failed = |why: io::Error| (why.to_string(), Some(why));
    if !path.metadata().map_err(failed)?.is_file() {
        return Err(("it is not a regular file".to_owned(), None));
    }
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|it| it.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(failed)? > MAX_BYTES {
        return Err((format!("it is larger than {} MiB", MAX_BYTES >> 20), None));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or(("it is not UTF-8; save it in that encoding".to_owned(), None))?;
    // A comment would not end at a bare carriage return.
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

pub(super) fn data(path: &Path, text: &str) -> Result<Value, String> {
    if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
        return toml::from_str(text).map_err(|why| {
            let before = why.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("it is not TOML at line {}", before.split('\n').count())
        });
    }
    jsonc_parser::parse_to_serde_value(text, &JSONC).map_err(|why| {
        format!(
            "it is not JSON at line {}, column {}: {}",
            why.line_display(),
            why.column_display(),
            why.kind()
        )
    })
}
