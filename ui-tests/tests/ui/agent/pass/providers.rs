//! The most that each kind of provider allows.

use zeitlich::prelude::*;
use zeitlich_ui_tests::{Basic, Complete, FilesOnly, ForkOnly, Pausing, SnapshotOnly, read_file};

agent! {
    Kept { system: "", sandbox: Basic { mode: continue, shutdown: keep } }
    Guest { system: "", sandbox: Basic { mode: inherit, shutdown: pause } }
    Chat { system: "", sandbox: Pausing { mode: continue, shutdown: pause } }
    Saved { system: "", sandbox: SnapshotOnly { shutdown: snapshot } }
    Branch { system: "", sandbox: ForkOnly { mode: fork } }
    Reader { system: "", sandbox: FilesOnly, tools: [read_file] }
    Everything {
        system: "",
        sandbox: Complete { mode: from_snapshot, shutdown: pause, checkpoint: every_turn },
    }
}
