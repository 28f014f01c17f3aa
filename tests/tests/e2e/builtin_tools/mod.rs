//! The built-in tools, called as a model calls them.

#![expect(clippy::duplicate_mod, reason = "one suite runs on two kinds of sandbox")]

mod in_memory;
mod on_disk;
mod unseen_changes;
