//! The snapshot of the public API. A line may be added to it, but none may go or change.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use public_api::Builder;

#[test]
#[ignore = "needs Rust 1.95, and checks the dependencies of every feature"]
fn the_public_api_is_as_in_the_snapshot() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["doc", "--quiet", "--workspace", "--all-features", "--no-deps", "--lib"]);
    cargo.env("RUSTDOC", root.join("tests/tools/rustdoc-json.sh"));
    cargo.env("RUSTDOCFLAGS", "-Z unstable-options --output-format json");
    assert!(cargo.status().unwrap().success());

    let json = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../doc/zeitlich.json");
    let lines = |short| {
        let api = Builder::from_rustdoc_json(&json).omit_blanket_impls(true);
        let api = api.omit_auto_trait_impls(short).omit_auto_derived_impls(short);
        Vec::from_iter(api.build().unwrap().items().map(ToString::to_string))
    };
    // Of what is derived or automatic: the impls without their methods, and only those that count.
    let own = BTreeSet::from_iter(lines(true));
    let counts = |line: &String| {
        let is_noise =
            ["Freeze", "Unpin", "UnwindSafe", "Structural"].iter().any(|it| line.contains(it));
        own.contains(line) || (line.starts_with("impl") && !is_noise)
    };
    let api = features().into_iter().chain(lines(false).into_iter().filter(counts));
    let api = String::from_iter(api.map(|line| line + "\n"));
    expect_test::expect_file!["../../public-api.txt"].assert_eq(&api);
}

/// Each feature's name, and those that are on by default.
fn features() -> Vec<String> {
    let metadata = ["metadata", "--no-deps", "--format-version=1"];
    let metadata = Command::new(env!("CARGO")).args(metadata).output().unwrap().stdout;
    let metadata: serde_json::Value = serde_json::from_slice(&metadata).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let features = &packages.find(|it| it["name"] == "zeitlich").unwrap()["features"];
    let names = features.as_object().unwrap().keys().map(|name| format!("feature {name}"));
    let defaults = features["default"].as_array().unwrap().iter();
    names.chain(defaults.map(|name| format!("default feature {name}"))).collect()
}
