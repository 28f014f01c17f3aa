use serde_json::{Value, json};
use zeitlich::tool::builtin::{FileEdit, FileMultiEdit};

use super::project::{Project, assert_says};

fn edit(old: &str, new: &str, all: bool) -> Value {
    json!({"path": "f", "old_string": old, "new_string": new, "replace_all": all})
}

fn edits(pairs: &[(&str, &str)]) -> Value {
    let edits = pairs.iter().map(|(old, new)| json!({"old_string": old, "new_string": new}));
    json!({"path": "f", "edits": edits.collect::<Vec<_>>()})
}

async fn edited(before: &str, edit: Value) -> String {
    let project = Project::with(&[("f", before)]).await;
    project.ok(FileEdit {}, edit).await;
    project.text("f").await
}

/// The error of an edit, which must leave the file as it was.
async fn refused(before: impl AsRef<[u8]>, edit: Value) -> String {
    let project = Project::empty().await;
    project.put("f", &before).await;
    let error = project.error(FileEdit {}, edit).await;
    assert!(project.bytes("f").await == before.as_ref());
    error
}

#[tokio::test]
async fn the_result_shows_the_hunks() {
    let project = Project::with(&[("f", "1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7\r\n")]).await;
    let said = project.ok(FileEdit {}, edit("4", "four", false)).await;
    assert_eq!(said, "made 1 replacement in `f`\n@@ -2,5 +2,5 @@\n 2\n 3\n-4\n+four\n 5\n 6");
}

#[tokio::test]
async fn dollar_signs_and_backslashes_are_written_as_they_are() {
    let new = r"$$ $& $1 ${x} $' $` \1";
    assert_eq!(edited("a MARK b", edit("MARK", new, false)).await, format!("a {new} b"));
    assert_eq!(edited("MARK,MARK", edit("MARK", new, true)).await, format!("{new},{new}"));
}

#[tokio::test]
async fn the_match_is_literal_and_new_text_is_not_matched_again() {
    assert_eq!(edited("abc a.c [a]+", edit("a.c [a]+", "", false)).await, "abc ");
    assert_eq!(edited("a a", edit("a", "aa", true)).await, "aa aa");
    assert_eq!(edited("aaa", edit("aa", "b", true)).await, "ba");
}

#[tokio::test]
async fn the_file_keeps_its_conventions() {
    for (before, old, new, after) in [
        ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\nb\nc\n", "a\r\nb", "x\r\ny", "x\ny\nc\n"),
        ("a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nx\ny", "a\r\nb\nx\r\ny\r\n"),
        ("a\r\nb", "b", "x\ny", "a\r\nx\r\ny"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\rb\r", "b", "x", "a\rx\r"),
        ("\u{feff}a\r\n", "a", "x\na", "\u{feff}x\r\na\r\n"),
        ("é\n", "é", "è", "è\n"),
        ("all\n", "all\n", "", ""),
    ] {
        assert_eq!(edited(before, edit(old, new, false)).await, after, "{before:?}");
    }
}

#[tokio::test]
async fn an_edit_that_cannot_be_made_says_what_to_correct() {
    for (before, old, new, says) in [
        ("a\n", "b", "c", ["is not in the file", "read the file again"]),
        ("a\n", "1\ta", "1\tb", ["is not in the file", "without line numbers"]),
        ("\ta\n", "    a", "b", ["is not in the file", "indentation"]),
        ("a a\r\na", "a", "b", ["occurs 3 times", "set `replace_all`"]),
        ("aaa", "aa", "b", ["occurs 2 times", "add text around"]),
        (&"a".repeat(5000), "a", "b", ["more than 1000 times", "add text around"]),
        (&"a".repeat(500_000), &"a".repeat(400_000), "b", ["more than 50 times", "add text"]),
        ("a", "", "b", ["is empty", "to insert"]),
        ("", "", "b", ["is empty", "write"]),
        ("a", "a", "a", ["are the same", "give the changed text"]),
        ("a\n", "a\n", "a\r\n", ["are the same", "line ends aside"]),
        ("a\0", "a", "b", ["a binary file", "only text"]),
    ] {
        let error = refused(before, edit(old, new, false)).await;
        assert!(error.starts_with("`f` is unchanged: "), "{error}");
        assert_says(&error, &says);
    }
    assert_says(&refused("a", edit("b", "c", true)).await, &["is not in the file"]);
    assert_says(&refused(b"\xff\xfea\0", edit("a", "b", false)).await, &["UTF-16", "convert"]);
    let latin1 = refused(b"caf\xe9", edit("caf\u{fffd}", "tea", false)).await;
    assert_says(&latin1, &["not UTF-8", "either side"]);
}

#[tokio::test]
async fn a_file_in_another_encoding_takes_only_ascii() {
    let latin1 = b"caf\xe9 = 5 EUR";
    assert_says(
        &refused(latin1, edit("5 EUR", "5 €", false)).await,
        &["`€`", "not UTF-8", "iconv"],
    );
    let project = Project::empty().await;
    project.put("f", latin1).await;
    project.ok(FileEdit {}, edit("5", "6", false)).await;
    assert_eq!(project.bytes("f").await, b"caf\xe9 = 6 EUR");
}

#[tokio::test]
async fn a_lone_cr_among_other_line_ends_is_named() {
    assert_says(&refused("a\rb\n", edit("a\nb", "c", false)).await, &["CR alone", r"`\r`"]);
}

#[tokio::test]
async fn the_diff_of_a_long_line_shows_the_change() {
    let line = format!("{0} before {0}\n", "é".repeat(50_000));
    let project = Project::with(&[("f", &line.repeat(2))]).await;
    let said = project.ok(FileEdit {}, edit("before", "after", true)).await;
    assert_eq!([said.matches("é before é").count(), said.matches("é after é").count()], [2, 2]);
}

#[tokio::test]
async fn an_edit_cannot_grow_a_file_past_the_limit() {
    let error = refused("a".repeat(100_000), edit("a", &"b".repeat(1_000_000), true)).await;
    assert_says(&error, &["past the limit of 20000000 bytes"]);
}

#[tokio::test]
async fn a_large_change_is_made_in_full_and_reported_in_short() {
    for (lines, note) in [(3000, "rest of the diff is left out"), (200_000, "too large for a diff")]
    {
        let project = Project::with(&[("f", &"before\r\n".repeat(lines))]).await;
        let said = project.ok(FileEdit {}, edit("before", "after", true)).await;
        assert_says(&said, &[&format!("made {lines} replacements"), note]);
        assert!(said.len() < 4200 && project.text("f").await == "after\r\n".repeat(lines));
    }
}

#[tokio::test]
async fn each_edit_sees_the_one_before() {
    let project = Project::with(&[("f", "a\r\nz\r\n")]).await;
    let mut call = edits(&[("a", "b\nb"), ("b", "c"), ("c\nz", "d")]);
    call["edits"][1]["replace_all"] = true.into();
    assert_says(&project.ok(FileMultiEdit {}, call).await, &["made 4 replacements", "+c\n+d"]);
    assert_eq!(project.text("f").await, "c\r\nd\r\n");
}

#[tokio::test]
async fn several_edits_are_all_made_or_none() {
    let project = Project::with(&[("f", "a b")]).await;
    for (pairs, says) in [
        (&[("a", "x"), ("a", "y"), ("b", "z")][..], "in edit 2 of 3, `old_string` is not in"),
        (&[("a", "b"), ("b", "c")], "in edit 2 of 2, `old_string` occurs 2 times"),
        (&[("a", "x"), ("x", "a")], "the edits undo one another"),
        (&[], "`edits` has 0 items; give 1 to 200"),
        (&[("a", "aa"); 201], "`edits` has 201 items; give 1 to 200"),
    ] {
        assert_says(&project.error(FileMultiEdit {}, edits(pairs)).await, &[says]);
        assert_eq!(project.text("f").await, "a b");
    }
}
