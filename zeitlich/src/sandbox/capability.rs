//! What a provider can do, and what each setting of an agent needs of it.
//!
#![doc = include_str!("../../docs/capabilities.md")]

/// Stands for `pause` in a provider's `caps`.
#[cfg_attr(doc, doc(hidden))]
#[derive(Debug)]
pub enum Pause {}

/// Stands for `resume` in a provider's `caps`.
#[cfg_attr(doc, doc(hidden))]
#[derive(Debug)]
pub enum Resume {}

/// Stands for `snapshot` in a provider's `caps`.
#[cfg_attr(doc, doc(hidden))]
#[derive(Debug)]
pub enum Snapshot {}

/// Stands for `restore` in a provider's `caps`.
#[cfg_attr(doc, doc(hidden))]
#[derive(Debug)]
pub enum Restore {}

/// Stands for `fork` in a provider's `caps`.
#[cfg_attr(doc, doc(hidden))]
#[derive(Debug)]
pub enum Fork {}
