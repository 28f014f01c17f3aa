//! Reading a typed output from a model's answer.

use serde_json::Value;

/// The JSON of an answer. Models like to put it in a code fence, with words around that.
pub(crate) fn parse(answer: &str) -> Result<Value, String> {
    serde_json::from_str(answer).or_else(|error| {
        let fenced = answer.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```"));
        let (code, _) = fenced.ok_or(format!("it is not JSON ({error})"))?;
        let code = code.strip_prefix("json").unwrap_or(code);
        serde_json::from_str(code).map_err(|error| format!("it is not JSON ({error})"))
    })
}
