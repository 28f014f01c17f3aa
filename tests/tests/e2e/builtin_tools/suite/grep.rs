use serde_json::json;
use zeitlich::tool::builtin::Grep;

use super::project::{Project, assert_says};

async fn tree() -> Project {
    Project::with(&[
        ("a.rs", "fn one()\nlet x\nfn two()\n"),
        ("src/b.rs", "\u{feff}fn three()\r\nÉTÉ\r\n"),
        ("src/c.ts", "fn four()"),
        ("empty", ""),
        ("program", "\0fn five()\n"),
    ])
    .await
}

#[tokio::test]
async fn it_shows_path_number_and_line_for_text_however_it_was_saved() {
    let found = tree().await.ok(Grep {}, json!({"pattern": r"^fn \w+\(\)$"})).await;
    assert_eq!(
        found,
        "a.rs:1:fn one()\na.rs:3:fn two()\nsrc/b.rs:1:fn three()\nsrc/c.ts:1:fn four()"
    );
}

#[tokio::test]
async fn path_glob_and_case_narrow_the_search() {
    let project = tree().await;
    let (three, four) = ("src/b.rs:1:fn three()", "src/c.ts:1:fn four()");
    for (call, found) in [
        (json!({"pattern": "fn", "path": "src/c.ts"}), four),
        (json!({"pattern": "fn", "path": project.absolute("src"), "glob": "*.rs"}), three),
        (json!({"pattern": "fn", "glob": "*.{ts,tsx}"}), four),
        (json!({"pattern": "fn", "glob": "src/*.rs"}), three),
        (json!({"pattern": "été", "ignore_case": true}), "src/b.rs:2:ÉTÉ"),
        (json!({"pattern": "été"}), "[no match in 4 text files]"),
    ] {
        assert_eq!(project.ok(Grep {}, call.clone()).await, found, "{call}");
    }
}

#[tokio::test]
async fn context_shows_each_nearby_line_once() {
    let (project, mut random) = (Project::empty().await, fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let mut lines: Vec<_> =
            (0..20).map(|_| if random.u8(..6) == 0 { "y" } else { "n" }).collect();
        lines[random.usize(..20)] = "y";
        let context = random.usize(1..4);
        project.put("f", lines.join("\n")).await;

        let near = |at: usize| (0..20).any(|it| lines[it] == "y" && it.abs_diff(at) <= context);
        let mut expected = Vec::new();
        for at in (0..20).filter(|&at| near(at)) {
            if !expected.is_empty() && !near(at - 1) {
                expected.push("--".to_owned());
            }
            let mark = if lines[at] == "y" { ':' } else { '-' };
            expected.push(format!("f{mark}{}{mark}{}", at + 1, lines[at]));
        }
        let found = project.ok(Grep {}, json!({"pattern": "y", "context": context})).await;
        assert_eq!(found, expected.join("\n"));
    }
}

#[tokio::test]
async fn it_says_when_there_are_more_matches_and_only_then() {
    let project = tree().await;
    let first =
        async |most| project.ok(Grep {}, json!({"pattern": "fn", "max_matches": most})).await;
    let note = "[there are more than 2 matching lines; raise `max_matches`, or narrow the search]";
    assert_eq!(first(2).await, format!("a.rs:1:fn one()\na.rs:3:fn two()\n{note}"));
    assert!(first(4).await.ends_with("fn four()"));

    project.put("many", "fn many()\n".repeat(50_000)).await;
    let by_default = project.ok(Grep {}, json!({"pattern": "many"})).await;
    assert_eq!(by_default.lines().count(), 101);
    let full = first(1_000_000).await;
    assert!(full.len() < 40_200 && full.contains("[the output is full after"));
}

#[tokio::test]
async fn a_long_line_is_shown_around_its_match() {
    let line = format!("{0}needle{0}", "€".repeat(100_000));
    let found =
        Project::with(&[("f", &line)]).await.ok(Grep {}, json!({"pattern": "needle"})).await;
    assert!(found.len() < 600 && found.starts_with("f:1:[… ") && found.contains("€needle€"));
}

#[tokio::test]
async fn text_that_cannot_be_searched_is_named() {
    let project = Project::empty().await;
    project.put("latin1", b"caf\xe9 needle").await;
    project.put("huge", "x".repeat(20_000_001)).await;
    project.put("wide", b"\xff\xfen\0").await;
    let found = project.ok(Grep {}, json!({"pattern": "needle"})).await;
    let rows = ["latin1:1:caf\u{fffd} needle\n", "[skipped `huge`: 20000001", "[skipped `wide`"];
    assert_says(&found, &rows);
}

#[tokio::test]
async fn a_search_that_cannot_work_says_what_to_correct() {
    let project = tree().await;
    for (call, says) in [
        (json!({"pattern": "one("}), "put `\\` before punctuation"),
        (json!({"pattern": "fn(?= one)"}), "look-around"),
        (json!({"pattern": "((a{1000}){1000}){1000}"}), "size limit"),
        (json!({"pattern": "a".repeat(10_001)}), "longer than 10000 bytes"),
        (json!({"pattern": "fn", "path": "program"}), "a binary file"),
        (json!({"pattern": "fn", "path": "src/*.rs"}), "as `glob`"),
        (json!({"pattern": "fn", "glob": "/src/*.rs"}), "give the directory as `path`"),
    ] {
        assert_says(&project.error(Grep {}, call).await, &[says]);
    }
}

#[tokio::test]
async fn a_likely_mistake_that_finds_nothing_gets_a_hint() {
    let project = tree().await;
    for (call, says) in [
        (json!({"pattern": r"one\|two"}), "write `|`"),
        (json!({"pattern": r"x\nfn"}), "one line at a time"),
        (json!({"pattern": "x\nfn"}), "one line at a time"),
        (json!({"pattern": "fn", "glob": "*.rs,*.ts"}), "check `path` and `glob`"),
    ] {
        assert_says(&project.ok(Grep {}, call).await, &["[no match in", says]);
    }
}
