//! The most that each kind of provider allows.

use zeitlich::prelude::*;
use zeitlich_ui_tests::{Basic, Complete, ForkOnly, Pausing, SnapshotOnly};

subagent! {
    /// Keeps its sandbox running between calls.
    Kept { system: "", sandbox: Basic { continuation: continue, shutdown: keep_until_parent_close } }

    /// Works in its parent's sandbox, whatever `shutdown` says.
    Guest { system: "", sandbox: Basic { source: inherit, shutdown: snapshot } }

    /// Has its sandbox paused between calls.
    Paused { system: "", sandbox: Pausing { source: own, continuation: continue, init: once } }

    /// Leaves a snapshot.
    Saved { system: "", sandbox: SnapshotOnly { shutdown: snapshot } }

    /// Works in a copy of its parent's sandbox.
    Branch { system: "", sandbox: ForkOnly { source: inherit, continuation: fork } }

    /// Forks a base that keeps running.
    Base { system: "", sandbox: ForkOnly { continuation: fork, init: once, shutdown: keep } }

    /// Travels by snapshot.
    Everything {
        system: "",
        sandbox: Complete { continuation: snapshot, init: once, checkpoint: latest },
    }
}
