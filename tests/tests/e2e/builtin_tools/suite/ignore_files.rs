use std::fs;
use std::process::Command;

use serde_json::json;
use zeitlich::tool::builtin::{Glob, Grep};

use super::project::{Project, assert_says};

async fn project(rules: &[(&str, &str)], paths: &[&str]) -> Project {
    let project = Project::with(rules).await;
    for path in paths {
        project.put(path, "needle").await;
    }
    project
}

/// The `.x` files that are seen below `root`, on which `Glob` and `Grep` must agree.
async fn seen(project: &Project, root: &str) -> Vec<String> {
    let rows = |text: String| -> Vec<_> {
        text.lines().filter(|row| !row.starts_with('[')).map(str::to_owned).collect()
    };
    let listed = rows(project.ok(Glob {}, json!({"pattern": "**/*.x", "root": root})).await);
    let searched = rows(project.ok(Grep {}, json!({"pattern": "needle", "path": root})).await);
    let expected: Vec<_> = listed.iter().map(|path| format!("{root}{path}:1:needle")).collect();
    assert_eq!(searched, expected);
    listed
}

#[tokio::test]
async fn rules_mean_what_they_mean_to_git() {
    let rules =
        "\u{feff}/top.x\r\n# c.x\r\n\r\nout/\r\nlog*.x  \r\n!log-kept.x\r\n[z-a\r\n!out/back.x";
    let hidden = ["top.x", "out/a.x", "out/back.x", "s/out/a.x", "log.x", "s/log.x", ".git/a.x"];
    let kept = ["# c.x", ".github/a.x", "log-kept.x", "s/top.x"];
    let project = project(&[(".gitignore", rules)], &[&hidden[..], &kept].concat()).await;
    assert_eq!(seen(&project, "").await, kept);
}

#[tokio::test]
async fn an_inner_file_overrides_an_outer_one_and_holds_only_below_it() {
    let rules = [(".gitignore", "a.x\nc.x"), (".ignore", "!c.x"), ("s/.gitignore", "!a.x\n/b.x")];
    let paths = ["a.x", "b.x", "c.x", "s/a.x", "s/b.x", "s/t/b.x", "s2/a.x"];
    assert_eq!(seen(&project(&rules, &paths).await, "").await, ["b.x", "c.x", "s/a.x", "s/t/b.x"]);
}

#[tokio::test]
async fn rules_above_the_root_hold() {
    let rules = [(".gitignore", "a.x\n/s/t/b.x"), ("s/.gitignore", "t/c.x")];
    let project = project(&rules, &["s/t/a.x", "s/t/b.x", "s/t/c.x", "s/t/d.x"]).await;
    assert_eq!(seen(&project, "s/t/").await, ["d.x"]);
}

#[tokio::test]
async fn what_is_ignored_is_searched_when_it_is_named() {
    for rule in [
        (".gitignore", "deps/\ndist/"),
        (".gitignore", "deps/*\ndist/"),
        (".gitignore", "deps/**"),
        ("deps/.gitignore", "*"),
    ] {
        let project = project(&[rule], &["a.x", "deps/lib/dist/b.x"]).await;
        assert_eq!(seen(&project, "").await, ["a.x"], "{rule:?}");
        assert_eq!(seen(&project, "deps/").await, ["lib/dist/b.x"], "{rule:?}");
        assert_eq!(seen(&project, "deps/lib/").await, ["dist/b.x"], "{rule:?}");
        let file = json!({"pattern": "needle", "path": "deps/lib/dist/b.x"});
        assert_eq!(project.ok(Grep {}, file).await, "deps/lib/dist/b.x:1:needle");
    }
}

#[tokio::test]
async fn a_list_of_what_to_keep_holds_in_every_directory() {
    let project = project(&[(".gitignore", "*\n!*/\n!kept.x")], &["s/kept.x", "s/other.x"]).await;
    assert_eq!(seen(&project, "").await, ["s/kept.x"]);
    assert_eq!(seen(&project, "s/").await, ["kept.x"]);
}

#[tokio::test]
async fn an_ignore_file_that_cannot_be_used_is_named() {
    let project = project(&[(".gitignore", &"a.x\n".repeat(250_001))], &["a.x"]).await;
    let found = project.ok(Glob {}, json!({"pattern": "*.x"})).await;
    assert_says(&found, &["a.x\n[skipped `.gitignore`", "over the limit"]);
}

#[tokio::test]
#[ignore = "needs git"]
async fn random_rules_hide_what_git_hides() {
    const PARTS: [&str; 9] = ["a", "b", "a.x", "b.x", "*", "**", "*.x", "?", "[!a].x"];
    let directories = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"];
    let paths = directories.map(|it| [format!("{it}a.x"), format!("{it}b.x")]).concat();
    let (disk, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(arguments).current_dir(&disk).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    git(&["init"]);
    let project = Project::empty().await;
    let put = async |path: &str, text: &str| {
        fs::create_dir_all(disk.path().join(path).parent().unwrap()).unwrap();
        fs::write(disk.path().join(path), text).unwrap();
        project.put(path, text).await;
    };
    for path in &paths {
        put(path, "needle").await;
    }
    let mut pick = |from: &[&'static str]| from[random.usize(..from.len())];
    let mut rule = || {
        let start = pick(&["", "", "!", "/", "!/"]);
        let middle = pick(&["", "", "", "a/", "b/", "*/", "**/", "a/**/"]);
        [start, middle, pick(&PARTS), pick(&["", "", "/"]), "\n"].concat()
    };
    for _ in 0..500 {
        let (outer, inner) = (rule() + &rule() + &rule(), rule() + &rule());
        put(".gitignore", &outer).await;
        put("a/.gitignore", &inner).await;
        let kept = git(&["ls-files", "--others", "--exclude-per-directory=.gitignore", "*.x"]);
        let kept: Vec<_> = kept.lines().collect();
        assert_eq!(seen(&project, "").await, kept, "{outer:?}, and in `a` {inner:?}");
    }
}
