//! The sandbox providers.
