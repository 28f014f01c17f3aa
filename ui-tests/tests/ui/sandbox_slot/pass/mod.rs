//! What `#[sandbox_slot]` declares.

use zeitlich::prelude::*;

#[sandbox_slot(caps = [pause, fork])]
struct CodeBox;

#[sandbox_slot(caps = [], features = [files, persistent], id = "disk")]
struct Storage;

#[test]
fn a_slot_asks_for_files_and_exec_unless_it_lists_its_features() {
    assert_eq!(CodeBox::ID, "codeBox");
    assert_eq!(CodeBox::CAPABILITIES.to_string(), "pause, fork");
    assert_eq!(CodeBox::FEATURES.to_string(), "files, exec");
    assert_eq!(Storage::ID, "disk");
    assert_eq!(Storage::FEATURES.to_string(), "files, persistent");
}
