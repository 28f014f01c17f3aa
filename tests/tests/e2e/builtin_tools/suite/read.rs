use serde_json::json;
use zeitlich::tool::builtin::FileRead;

use super::project::{Project, assert_says};

async fn read(bytes: impl AsRef<[u8]>) -> String {
    let project = Project::empty().await;
    project.put("f", bytes).await;
    project.ok(FileRead {}, json!({"path": "f"})).await
}

#[tokio::test]
async fn lines_are_numbered_however_the_file_was_saved() {
    for text in
        ["a\n\nb\n", "a\n\nb", "a\r\n\r\nb\r\n", "a\r\n\nb\r\n", "a\r\rb\r", "\u{feff}a\r\n\r\nb"]
    {
        assert_eq!(read(text).await, "1\ta\n2\t\n3\tb", "{text:?}");
    }
}

#[tokio::test]
async fn offset_counts_from_one_and_the_note_says_where_to_go_on() {
    let project = Project::with(&[("f", "a\nb\nc\nd\n")]).await;
    let part = async |offset: u64, limit: u64| {
        project.ok(FileRead {}, json!({"path": "f", "offset": offset, "limit": limit})).await
    };
    assert_eq!(part(2, 2).await, "2\tb\n3\tc\n[lines 2-3 of 4; continue with offset 4]");
    assert_eq!(part(4, u64::MAX).await, "4\td");
    assert_eq!(part(0, 1).await, part(1, 1).await);
    let past = project.error(FileRead {}, json!({"path": "f", "offset": 5})).await;
    assert_eq!(past, "`offset` is 5, but `f` has only 4 lines");
}

#[tokio::test]
async fn following_the_notes_gives_every_line_once() {
    let (project, mut random) = (Project::empty().await, fastrand::Rng::with_seed(1));
    for width in [2, 20, 900] {
        let lines: Vec<_> = (0..4500).map(|_| "é".repeat(random.usize(..width))).collect();
        project.put("f", lines.join("\r\n") + "\r\n").await;
        let (mut seen, mut next) = (Vec::new(), Some(1));
        while let Some(offset) = next.take() {
            let page = project.ok(FileRead {}, json!({"path": "f", "offset": offset})).await;
            assert!(page.len() < 40_100 && page.lines().count() <= 2001);
            for row in page.lines() {
                match row.split_once("continue with offset ") {
                    Some((_, rest)) => next = Some(rest.trim_end_matches(']').parse().unwrap()),
                    None => seen.push(row.to_owned()),
                }
            }
        }
        let numbered = (1..).zip(&lines).map(|(number, line)| format!("{number}\t{line}"));
        assert!(numbered.eq(seen), "width {width}");
    }
}

#[tokio::test]
async fn an_empty_file_is_named_as_such() {
    assert_eq!(read("").await, "[`f` is empty]");
    assert_eq!(read("\u{feff}").await, "[`f` is empty]");
    assert_eq!(read("\n").await, "1\t");
}

#[tokio::test]
async fn bytes_that_are_not_utf8_come_with_a_warning() {
    let shown = read(b"caf\xe9\nok\n").await;
    assert_says(&shown, &["1\tcaf\u{fffd}\n2\tok\n[", "not UTF-8", "edit"]);
    assert_eq!(read("\u{fffd}").await, "1\t\u{fffd}");
}

#[tokio::test]
async fn what_is_not_text_is_named() {
    assert_eq!(read(b"\x7fELF\0\0\x01").await, "[`f` is a binary file of 7 bytes]");
    let project = Project::empty().await;
    for utf16 in [b"\xff\xfeh\0i\0", b"\xfe\xff\0h\0i", b"\xff\xfe\x2d\x4e\x87\x65"] {
        project.put("f", utf16).await;
        assert_says(
            &project.error(FileRead {}, json!({"path": "f"})).await,
            &["UTF-16", "convert"],
        );
    }
}

#[tokio::test]
async fn a_long_line_is_shortened_unless_it_is_read_alone() {
    let paragraph = "€".repeat(5000);
    let project = Project::with(&[("f", &format!("{paragraph}\nend\n"))]).await;
    let page = project.ok(FileRead {}, json!({"path": "f"})).await;
    assert_says(&page, &["€[… 13002 bytes …]\n2\tend\n[", "`limit` 1"]);
    let alone = project.ok(FileRead {}, json!({"path": "f", "limit": 1})).await;
    assert_eq!(alone.lines().next().unwrap(), format!("1\t{paragraph}"));
}

#[tokio::test]
async fn a_file_is_read_up_to_the_size_limit() {
    let project = Project::with(&[("f", &"x".repeat(20_000_000))]).await;
    let line = project.ok(FileRead {}, json!({"path": "f", "limit": 1})).await;
    assert!(line.starts_with("1\txxx") && line.len() <= 40_200);
    assert_says(&line, &["bytes …]\n[no read shows more than 39900 bytes", "cut -b"]);
    project.put("f", "x".repeat(20_000_001)).await;
    let error = project.error(FileRead {}, json!({"path": "f"})).await;
    assert_says(&error, &["20000001 bytes is over the limit of 20000000", "in parts"]);
}
