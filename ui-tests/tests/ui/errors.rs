//! The pinned errors.

use std::fs;
use std::path::Path;

#[rustversion::attr(not(stable(1.95)), ignore = "needs Rust 1.95, whose wording the files pin")]
#[test]
fn each_mistake_gives_its_pinned_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/fail/*.rs");
}

/// Holds the files to the standard, so that overwriting them cannot lower it.
#[test]
fn each_pinned_error_is_one_error_in_the_users_file() {
    let macros = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ui")).unwrap();
    let folders = macros.filter_map(|entry| fs::read_dir(entry.unwrap().path().join("fail")).ok());
    let files = folders.flatten().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = files.filter(|path| path.extension().unwrap() == "rs").collect();
    assert!(!cases.is_empty());
    for case in cases {
        let name = case.file_name().unwrap().to_str().unwrap();
        let text = fs::read_to_string(case.with_extension("stderr")).unwrap();
        let count = |start| text.lines().filter(|line| line.starts_with(start)).count();
        let mistakes = match name {
            "two_independent_mistakes.rs" => 2,
            // Another crate's macro rewrites each method, and rustc refuses each before any check of ours.
            "with_async_trait.rs" => 3,
            _ => 1,
        };
        assert_eq!((count("error"), count("warning")), (mistakes, 0), "{name}");

        let place = text.lines().find(|line| line.contains("-->")).unwrap();
        assert!(place.contains(name), "{name} points elsewhere");
        assert!(!text.contains("`__") && !text.contains("::__"), "{name} shows a generated name");
        // Such an excerpt differs with `rust-src`, or with a dependency's version.
        assert!(!text.contains("$RUST") && !text.contains("$CARGO"), "{name} quotes another crate");
    }
}

#[test]
fn the_readme_shows_a_real_error() {
    let (readme, error) = (
        include_str!("../../../README.md"),
        include_str!("subagent/fail/continue_without_pause.stderr"),
    );
    let without_path: String =
        error.split_inclusive('\n').filter(|it| !it.contains("-->")).collect();
    assert!(readme.contains(&without_path), "the README should show:\n{without_path}");
}
