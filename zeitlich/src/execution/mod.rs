//! The work of a run, whichever engine drives it.
//!
//! The [`registry`] holds what a program registered. A [`request`] becomes a new run, each
//! [`step`] does one piece of its work, and [`trace`] makes the spans of both. [`fit`] compares
//! what is stored with the types of this build.

pub(crate) mod fit;
pub(crate) mod registry;
pub(crate) mod replay;
pub(crate) mod request;
pub(crate) mod step;
pub(crate) mod trace;
