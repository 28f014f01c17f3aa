use serde_json::json;
use zeitlich::tool::builtin::Glob;

use super::project::{Project, assert_says};

async fn tree() -> Project {
    let paths = ["a.rs", ".hidden.rs", "b.ts", "src/c.rs", "src/deep/d.rs", "dir.rs/e", "[id].ts"];
    Project::with(&paths.map(|path| (path, ""))).await
}

#[tokio::test]
async fn it_lists_matching_files_in_order() {
    let project = tree().await;
    for (pattern, found) in [
        ("*.rs", ".hidden.rs\na.rs"),
        ("**/*.rs", ".hidden.rs\na.rs\nsrc/c.rs\nsrc/deep/d.rs"),
        ("src/**/c.rs", "src/c.rs"),
        ("./src/**", "src/c.rs\nsrc/deep/d.rs"),
        ("*/*/?.rs", "src/deep/d.rs"),
        ("?.{rs,ts}", "a.rs\nb.ts"),
        ("{src/deep,dir.rs}/*", "dir.rs/e\nsrc/deep/d.rs"),
        ("[ab].*", "a.rs\nb.ts"),
        (r"\[id\].ts", "[id].ts"),
    ] {
        assert_eq!(project.ok(Glob {}, json!({"pattern": pattern})).await, found, "{pattern}");
    }
}

#[tokio::test]
async fn paths_are_relative_to_the_root() {
    let project = tree().await;
    for root in ["src", "./src/", "src/deep/..", &project.absolute("src")] {
        let found = project.ok(Glob {}, json!({"pattern": "**/*.rs", "root": root})).await;
        assert_eq!(found, "c.rs\ndeep/d.rs", "{root}");
    }
}

#[tokio::test]
async fn no_match_is_an_answer_with_a_hint() {
    let project = tree().await;
    assert_says(&project.ok(Glob {}, json!({"pattern": "c.rs"})).await, &["no file", "`**/`"]);
    let bracketed = project.ok(Glob {}, json!({"pattern": "[id].ts"})).await;
    assert_says(&bracketed, &["no file", r"`\[`"]);
}

#[tokio::test]
async fn a_pattern_or_root_that_cannot_work_is_an_error() {
    let project = tree().await;
    for (pattern, root, says) in [
        ("", "", "end it with `*`"),
        ("src/", "", "end it with `*`"),
        (&project.absolute("*.rs")[..], "", "give the directory as `root`"),
        ("../*.rs", "src", "give the directory as `root`"),
        ("!*.rs", "", "say what to include"),
        ("*.{rs", "", "unclosed alternate group"),
        (&"*".repeat(1001), "", "longer than 1000 bytes"),
        ("*", "a.rs", "`root` must be a directory"),
        ("*", "lib", "cannot search `lib`: it does not exist"),
    ] {
        let error = project.error(Glob {}, json!({"pattern": pattern, "root": root})).await;
        assert_says(&error, &[says]);
    }
}

#[tokio::test]
async fn a_link_to_a_directory_is_followed_where_it_is_named_and_else_reported() {
    let project = Project::with(&[("dir/f", "")]).await;
    project.run("ln -s dir/f file && ln -s .. dir/up && ln -s nowhere broken && ln -s me me").await;
    project.run("ln -s dir docs").await;
    let glob = async |pattern: &str| project.ok(Glob {}, json!({"pattern": pattern})).await;
    let skipped =
        |path| format!("[skipped `{path}`: it is a link to a directory; name it to search there]");
    assert_eq!(
        glob("**").await,
        format!("dir/f\nfile\n{}\n{}", skipped("dir/up"), skipped("docs"))
    );
    assert_eq!(glob("*").await, "file");
    assert_eq!(glob("docs/*").await, "docs/f");
    assert_eq!(glob("docs/up/docs/f").await, "docs/up/docs/f");
    assert_eq!(glob("docs/**").await, format!("docs/f\n{}", skipped("docs/up")));
    assert_eq!(project.ok(Glob {}, json!({"pattern": "*", "root": "docs"})).await, "f");

    project.run("ln -s /usr outside").await;
    assert!(glob("outside/*").await.contains("skipped `outside`: the path leads outside"));
    assert!(
        glob("*/f").await.contains("skipped `outside`: it is a link, and the path leads outside")
    );
}

#[tokio::test]
async fn a_long_list_says_how_much_is_left_out() {
    let project = Project::empty().await;
    for number in 0..1005 {
        project.put(&format!("{}/{number:04}", number / 200), "").await;
    }
    let found = project.ok(Glob {}, json!({"pattern": "**"})).await;
    assert_eq!(found.lines().count(), 1001);
    assert!(found.ends_with("4/0999\n[the first 1000 of 1005 files; narrow `pattern` or `root`]"));
}

/// Whether names match a pattern's parts, of which each is a name, `*` or `**`.
fn matches(parts: &[&str], names: &[&str]) -> bool {
    match (parts, names) {
        (["**", rest @ ..], _) => (0..names.len()).any(|skip| matches(rest, &names[skip..])),
        ([part, parts @ ..], [name, names @ ..]) => {
            (*part == "*" || part == name) && matches(parts, names)
        }
        _ => parts.is_empty() && names.is_empty(),
    }
}

#[tokio::test]
async fn skipping_directories_never_loses_a_match() {
    let (project, mut random) = (Project::empty().await, fastrand::Rng::with_seed(1));
    let mut path = |directories: &[&'static str], last: &[&'static str]| {
        let above = (0..random.usize(..4)).map(|_| directories[random.usize(..directories.len())]);
        let mut names: Vec<_> = above.collect();
        names.push(last[random.usize(..last.len())]);
        names
    };
    let files: std::collections::BTreeSet<_> =
        (0..40).map(|_| path(&["a", "b"], &["x", "y"])).collect();
    for names in &files {
        project.put(&names.join("/"), "").await;
    }
    for _ in 0..200 {
        let parts = path(&["a", "b", "*", "**"], &["x", "y", "*"]);
        let found = project.ok(Glob {}, json!({"pattern": parts.join("/")})).await;
        let found: Vec<_> = found.lines().filter(|line| !line.starts_with('[')).collect();
        let expected = files.iter().filter(|names| matches(&parts, names)).map(|it| it.join("/"));
        assert_eq!(found, expected.collect::<Vec<_>>(), "{parts:?}");
    }
}
