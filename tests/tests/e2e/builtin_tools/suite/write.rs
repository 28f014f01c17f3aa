use serde_json::json;
use zeitlich::tool::builtin::{FileEdit, FileWrite};

use super::project::{Project, assert_says};

#[tokio::test]
async fn it_creates_parents_and_replaces_with_exactly_the_given_bytes() {
    let project = Project::empty().await;
    for content in ["a long first version\n", "\u{feff}é\r\nb\n", "$1 \\n \0", ""] {
        let said = project.ok(FileWrite {}, json!({"path": "a/b/f", "content": content})).await;
        assert_eq!(said, format!("wrote {} bytes to `a/b/f`", content.len()));
        assert_eq!(project.text("a/b/f").await, content);
    }
}

#[tokio::test]
async fn writing_and_editing_keep_a_link_and_the_mode_of_its_target() {
    let project = Project::with(&[("run.sh", "one")]).await;
    project.run("chmod 755 run.sh && ln -s run.sh link").await;
    project.ok(FileWrite {}, json!({"path": "link", "content": "two"})).await;
    project.ok(FileEdit {}, json!({"path": "link", "old_string": "two", "new_string": "3"})).await;
    assert_eq!(project.text("run.sh").await, "3");
    project.run("test -L link && test -x run.sh").await;
}

#[tokio::test]
async fn a_refused_write_loses_nothing() {
    let project = Project::with(&[("dir/f", "kept")]).await;
    for (path, content, says) in [
        ("dir", "x", "it is a directory; name a file"),
        ("new/", "x", "it is a directory; name a file"),
        ("dir/f/below", "x", "one of its parents is a file"),
        ("dir/f", &"x".repeat(20_000_001), "over the limit of 20000000"),
    ] {
        let error = project.error(FileWrite {}, json!({"path": path, "content": content})).await;
        assert_says(&error, &[&format!("cannot write `{path}`"), says]);
        assert_eq!(project.text("dir/f").await, "kept");
    }
}
