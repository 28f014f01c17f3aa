//! What the macros accept, and the errors they give.

#[rustversion::attr(not(stable(1.95)), ignore = "needs Rust 1.95, whose wording the files pin")]
#[test]
fn each_mistake_gives_its_pinned_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/fail/*.rs");
}
