//! The model clients.
