//! The library's imports go one way, by real paths, and form no circle within a folder.
//!
//! A folder's children may use what its `mod.rs` defines. Modules for tests may use anything.

#![cfg(test)]

mod faults;
mod modules;

use std::path::Path;

use faults::faults;
use modules::Crate;

#[test]
fn the_library_keeps_to_its_layers() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("../zeitlich/src");
    let library = Crate::read(&|file| std::fs::read_to_string(src.join(file)).ok());
    assert!(library.modules.len() > 100, "most of the library was not read");
    let faults = faults(&library);
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

fn faults_of(files: &[(&str, &str)]) -> Vec<String> {
    let read = |name: &str| files.iter().find(|file| file.0 == name).map(|file| file.1.to_owned());
    faults(&Crate::read(&read))
}

fn faults_of_types(source: &str) -> Vec<String> {
    let root = "mod util {} mod types; mod store {} pub use util::Clock;";
    faults_of(&[("lib.rs", root), ("types.rs", source)])
}

#[test]
fn a_path_to_a_higher_layer_is_found_however_it_is_written() {
    for source in [
        "use crate::store::Store;",
        "use crate::{util::Clock, store::{Store as Disk}};",
        "fn open() { use crate::{store::Store}; }",
        "fn open() -> Vec<crate::store::Store> {}",
        "fn open() { assert!(matches!(x, crate::store::Store)); }",
        r#"struct Run { #[serde(with = "crate::store::Store")] id: u8 }"#,
    ] {
        let fault = "types.rs names `crate::store::Store`, but `store` is above `types`";
        assert_eq!(faults_of_types(source), [fault], "{source}");
    }
    let fault = "types.rs names `super::store`, but `store` is above `types`";
    assert_eq!(faults_of_types("use super::store::*;"), [fault]);
}

#[test]
fn a_path_through_the_root_is_found_except_in_the_faces() {
    let fault = "types.rs names `crate::Clock`, through the crate's root; write its real path";
    assert_eq!(faults_of_types("use crate::Clock;"), [fault]);
    let root = "mod util {} mod cli { use crate::Clock; } pub use util::Clock;";
    assert_eq!(faults_of(&[("lib.rs", root)]), [""; 0]);
}

#[test]
fn lower_layers_tests_docs_and_exported_macros_are_no_faults() {
    for source in [
        "use crate::util::Clock; use serde::Serialize;",
        "#[cfg(test)] mod tests { use crate::store::Store; }",
        "/// See [`crate::store::Store`].\npub(crate) struct Run;",
        "macro_rules! open { () => { $crate::store::Store::open($crate::Clock) } }",
        "#[macro_export] macro_rules! __open { () => {} } pub use crate::__open as open;",
        r#"const TARGET: &str = "zeitlich::store";"#,
    ] {
        assert_eq!(faults_of_types(source), [""; 0], "{source}");
    }
}

#[test]
fn a_module_without_a_layer_is_found() {
    let fault = "`misc` is no layer; give it a place in `LAYERS`";
    assert_eq!(faults_of(&[("lib.rs", "mod misc {}")]), [fault]);
}

#[test]
fn a_circle_is_found_through_re_exports_and_subfolders() {
    let with_c = |source| {
        faults_of(&[
            ("lib.rs", "mod tool;"),
            ("tool/mod.rs", "mod a; mod b; mod c; pub use a::A as First; struct Shared(b::B);"),
            ("tool/a.rs", "use super::b::B;"),
            ("tool/b/mod.rs", "mod inner;"),
            ("tool/b/inner.rs", "use crate::tool; fn f() { tool::c::g() }"),
            ("tool/c.rs", source),
        ])
    };
    let circle = "a circle in tool/: a -> b -> c -> a
    tool/a.rs names `super::b::B`
    tool/b/inner.rs names `tool::c::g`
    tool/c.rs names `super::First`";
    assert_eq!(with_c("use super::First;"), [circle]);
    assert_eq!(with_c("use super::Shared;"), [""; 0]);
}
