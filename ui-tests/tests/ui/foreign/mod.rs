//! The macros in a crate that shares nothing with this workspace.

use zeitlich_ui_tests::Scratch;

const LINTS: &str = "#![warn(
    clippy::pedantic, clippy::nursery, clippy::allow_attributes, clippy::arithmetic_side_effects,
    clippy::empty_structs_with_brackets, clippy::panic, clippy::shadow_reuse,
    clippy::shadow_unrelated, future_incompatible, let_underscore, missing_copy_implementations,
    missing_debug_implementations, missing_docs, rust_2018_idioms, single_use_lifetimes,
    trivial_casts, unreachable_pub, unused_lifetimes, unused_qualifications, unused_results
)]";

fn assert_silent(name: &str, command: &str, lints: &str) {
    let scratch = Scratch::new(env!("CARGO_TARGET_TMPDIR"), name, "durable").unwrap();
    // On the first line, so that the other lines keep their numbers.
    let source = lints.replace('\n', " ") + include_str!("crate.rs");
    let diagnostics = scratch.compile(&source, &[command]).unwrap();
    assert!(diagnostics.is_empty(), "{diagnostics:#?}");
}

#[test]
fn the_macros_need_only_the_library_under_any_name_and_nothing_in_scope() {
    assert_silent("renamed", "check", "");
}

#[rustversion::attr(not(stable(1.95)), ignore = "needs the Clippy of Rust 1.95")]
#[test]
fn the_macros_raise_no_lint() {
    assert_silent("linted", "clippy", LINTS);
}
