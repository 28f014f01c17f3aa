//! Signing in to a server with OAuth, and renewing its tokens.

mod authorizer;
mod files;
mod protocol;
mod record;
mod settings;
mod store;

pub(super) use authorizer::{Authorizer, Refused};
pub use files::TokenFiles;
pub(crate) use record::Waiter;
pub use settings::OAuth;
pub use store::{Account, TokenStore};
