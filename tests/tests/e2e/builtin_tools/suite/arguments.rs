//! The wire format, and the ways in which models miss it.

use serde_json::{Value, json};
use zeitlich::tool::Tool;
use zeitlich::tool::builtin::{Bash, FileEdit, FileMultiEdit, FileRead, FileWrite, Glob, Grep};

use super::project::{Project, assert_says};

/// Its name, its sorted arguments with `?` after the optional ones, and whether it may run again.
fn outline(tool: impl Tool) -> String {
    let spec = tool.spec();
    let required = spec.schema()["required"].as_array().unwrap();
    let mut arguments = Vec::new();
    for (name, schema) in spec.schema()["properties"].as_object().unwrap() {
        assert!(schema["description"].is_string(), "{name} has no description");
        arguments.push(format!("{name}{}", if required.contains(&json!(name)) { "" } else { "?" }));
    }
    arguments.sort();
    let again = if spec.is_idempotent() { " again" } else { "" };
    format!("{}({}){again}", spec.name(), arguments.join(" "))
}

#[test]
fn names_and_arguments_are_wire_format() {
    assert_eq!(outline(FileRead {}), "FileRead(limit? offset? path) again");
    assert_eq!(outline(FileWrite {}), "FileWrite(content path) again");
    assert_eq!(outline(FileEdit {}), "FileEdit(new_string old_string path replace_all?)");
    assert_eq!(outline(FileMultiEdit {}), "FileMultiEdit(edits path)");
    assert_eq!(outline(Glob {}), "Glob(pattern root?) again");
    let grep = "Grep(context? glob? ignore_case? max_matches? path? pattern) again";
    assert_eq!(outline(Grep {}), grep);
    assert_eq!(outline(Bash {}), "Bash(background? command timeout_seconds?)");
}

/// Asserts a short error with these words, after which the file `f` is as it was.
async fn refuses(tool: impl Tool, call: Value, says: &[&str]) {
    let project = Project::with(&[("f", "a")]).await;
    let error = project.error(tool, call).await;
    assert!(error.len() < 600, "{} bytes", error.len());
    assert_says(&error, says);
    assert_eq!(project.text("f").await, "a");
}

#[tokio::test]
async fn a_name_from_another_tool_set_gets_the_right_names() {
    refuses(FileRead {}, json!({"file_path": "f"}), &["`file_path`", "path, offset, limit"]).await;
    refuses(Grep {}, json!({"pattern": "a", "-i": true}), &["`-i`", "ignore_case"]).await;
    refuses(Bash {}, json!({"command": "rm f", "timeout": 5}), &["timeout_seconds"]).await;
    let call = json!({"path": "f", "edits": [{"oldText": "a", "newText": "b"}]});
    refuses(FileMultiEdit {}, call, &["`edits`", "[0]", "`old_string`"]).await;
}

#[tokio::test]
async fn missing_text_is_never_taken_for_empty_text() {
    refuses(FileWrite {}, json!({"path": "f"}), &["`content` is missing"]).await;
    refuses(FileWrite {}, json!({"path": "f", "content": null}), &["`content`", "a string"]).await;
    refuses(FileEdit {}, json!({"path": "f", "old_string": "a"}), &["`new_string` is missing"])
        .await;
    let call = json!({"path": "f", "edits": [{"old_string": "a"}]});
    refuses(FileMultiEdit {}, call, &["[0]", "`new_string`"]).await;
    refuses(Bash {}, json!({"command": " \n"}), &["`command` is empty"]).await;
}

#[tokio::test]
async fn a_value_of_the_wrong_type_names_the_right_one() {
    refuses(FileWrite {}, json!({"path": "f", "content": {"a": 1}}), &["`content`", "a string"])
        .await;
    refuses(Bash {}, json!({"command": ["rm", "f"]}), &["`command`", "a string"]).await;
    let call = json!({"path": "f", "old_string": "a", "new_string": "b", "replace_all": "false"});
    refuses(FileEdit {}, call, &["`replace_all`", "a boolean"]).await;
    for offset in [json!("10"), json!(-20), json!(1.5), json!([1, 20])] {
        let call = json!({"path": "f", "offset": offset});
        refuses(FileRead {}, call, &["`offset`", "a whole number, 0 or more"]).await;
    }
    let quoted = json!([{"old_string": "a", "new_string": "b".repeat(100_000)}]).to_string();
    refuses(FileMultiEdit {}, json!({"path": "f", "edits": quoted}), &["`edits`", "a sequence"])
        .await;
    refuses(FileMultiEdit {}, json!({"path": "f", "edits": ["a"]}), &["an object with"]).await;
}

#[tokio::test]
async fn a_number_out_of_range_names_the_range() {
    let milliseconds = json!({"command": "rm f", "timeout_seconds": 120_000});
    refuses(Bash {}, milliseconds, &["`timeout_seconds` is 120000", "at most 1800"]).await;
    refuses(Bash {}, json!({"command": "rm f", "timeout_seconds": 0}), &["at least 1"]).await;
    refuses(FileRead {}, json!({"path": "f", "limit": 0}), &["`limit` is 0", "at least 1"]).await;
    refuses(Grep {}, json!({"pattern": "a", "context": 51}), &["at most 50"]).await;
    refuses(Grep {}, json!({"pattern": "a", "max_matches": 0}), &["at least 1"]).await;
}

#[tokio::test]
async fn null_and_empty_optional_arguments_count_as_left_out() {
    let project = Project::with(&[("f", "a")]).await;
    for blank in [json!(null), json!("")] {
        let call = json!({"pattern": "a", "path": blank, "glob": blank, "context": null});
        assert_eq!(project.ok(Grep {}, call).await, "f:1:a");
        assert_eq!(project.ok(Glob {}, json!({"pattern": "*", "root": blank})).await, "f");
    }
}

/// JSON Schema counts `2.0` as an integer.
#[tokio::test]
async fn a_whole_number_may_have_a_decimal_point() {
    let project = Project::with(&[("f", "a\nb")]).await;
    assert_eq!(project.ok(FileRead {}, json!({"path": "f", "offset": 2.0})).await, "2\tb");
}
