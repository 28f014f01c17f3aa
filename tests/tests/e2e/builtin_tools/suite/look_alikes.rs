use serde_json::json;
use zeitlich::tool::builtin::{FileEdit, FileRead, FileWrite, Glob, Grep};

use super::project::{Project, assert_says};

/// A real name, how a model types it, and how it is told the difference.
const NAMES: [(&str, &str, &str); 5] = [
    ("Shot 9.41\u{202f}AM.txt", "Shot 9.41 AM.txt", r#""Shot 9.41\u202fAM.txt""#),
    ("cafe\u{301}.txt", "caf\u{e9}.txt", r#""cafe\u0301.txt""#),
    ("Ann\u{2019}s/a\u{2013}b", "Ann's/a-b", r#""Ann\u2019s/a\u2013b""#),
    ("a\u{a0}b/f", "a b/f", r#""a\u00a0b/f""#),
    ("zero\u{200b}width", "zerowidth", r#""zero\u200bwidth""#),
];

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_one_name_that_looks_the_same_is_read_and_edited_but_gets_no_twin() {
    for (real, typed, spelt) in NAMES {
        let project = Project::with(&[(real, "one")]).await;
        assert_says(&project.ok(FileRead {}, json!({"path": typed})).await, &["1\tone\n[", spelt]);
        let edit = json!({"path": typed, "old_string": "one", "new_string": "two"});
        assert_says(&project.ok(FileEdit {}, edit).await, &[spelt]);
        let found = project.ok(Grep {}, json!({"pattern": "two", "path": typed})).await;
        assert_eq!(found, format!("{real}:1:two"));

        let write = json!({"path": typed, "content": "three"});
        assert_says(&project.error(FileWrite {}, write).await, &["not written", spelt]);
        assert_eq!(project.ok(Glob {}, json!({"pattern": "**"})).await, real);
        assert_eq!(project.text(real).await, "two");
    }
}

#[tokio::test]
async fn several_are_named_and_none_is_chosen() {
    let project = Project::with(&[("a\u{a0}b", ""), ("a\u{202f}b", "")]).await;
    let error = project.error(FileRead {}, json!({"path": "a b"})).await;
    assert_says(&error, &[r#""a\u00a0b" and "a\u202fb""#]);
}

#[tokio::test]
async fn names_that_a_model_can_tell_apart_are_different() {
    for (real, typed) in [("v1", "vl"), ("é1", "él"), (".env", ".\u{435}nv"), ("côte", "cote")] {
        let project = Project::with(&[(real, "kept")]).await;
        assert_says(&project.error(FileRead {}, json!({"path": typed})).await, &["not exist;"]);
        project.ok(FileWrite {}, json!({"path": typed, "content": "new"})).await;
        assert_eq!(project.text(real).await, "kept");
    }
}
