use serde_json::json;
use zeitlich::tool::builtin::{FileEdit, FileRead, FileWrite, Glob, Grep};

use super::project::{Project, assert_says};

#[tokio::test]
async fn an_awkward_name_is_only_a_name() {
    let names =
        ["a b", " a ", "-rf", "it's \"so\"", "$(echo a);`b`", "*?[a]{b}", "~", "a\\b", "日本"];
    for name in names {
        let (project, path) = (Project::empty().await, format!("{name}/{name}"));
        project.ok(FileWrite {}, json!({"path": path, "content": "old"})).await;
        let edit =
            json!({"path": project.absolute(&path), "old_string": "old", "new_string": "new"});
        project.ok(FileEdit {}, edit).await;
        assert_eq!(project.ok(FileRead {}, json!({"path": path})).await, "1\tnew");
        assert_eq!(project.ok(Glob {}, json!({"pattern": "**"})).await, path);
        assert_eq!(project.ok(Glob {}, json!({"pattern": "*", "root": name})).await, name);
        let found = project.ok(Grep {}, json!({"pattern": "new", "path": name})).await;
        assert_eq!(found, format!("{path}:1:new"));
    }
}

#[tokio::test]
async fn a_line_end_in_a_name_does_not_make_two_rows() {
    let project = Project::with(&[("a\nb", "text")]).await;
    assert_eq!(project.ok(Glob {}, json!({"pattern": "*"})).await, r#""a\nb""#);
    assert_eq!(project.ok(Grep {}, json!({"pattern": "text"})).await, r#""a\nb":1:text"#);
}

#[tokio::test]
async fn a_path_that_names_no_file_says_why() {
    let project = Project::with(&[("dir/f", "a")]).await;
    for (path, says) in [
        ("missing", "it does not exist; relative paths start at `/"),
        ("dir", "it is a directory"),
        ("", "it is a directory"),
        ("dir/f/below", "one of its parents is a file"),
        ("../beside", "outside the workspace"),
        ("/tmp/shot.png", "have it copy the file there"),
        ("a\0b", "NUL"),
        (&"n/".repeat(50_000), "too long"),
    ] {
        let edit = json!({"path": path, "old_string": "a", "new_string": "b"});
        let read = project.error(FileRead {}, json!({"path": path})).await;
        for error in [read, project.error(FileEdit {}, edit).await] {
            assert_says(&error, &["cannot read `", says]);
            assert!(error.len() < 500);
        }
    }
}
