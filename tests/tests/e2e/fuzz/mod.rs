//! Damaged input is used or refused. It never causes a panic or a hang, and never spoils a thread.
//!
//! The tests of imports and of start requests are with their areas, also under the name `fuzz`.

mod arguments;
mod configuration;
mod files;
