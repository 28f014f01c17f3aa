//! The flag `--mcp`, and signing in to its servers.

#[cfg(not(feature = "mcp"))]
mod not_built;
#[cfg(feature = "mcp")]
mod servers;
#[cfg(feature = "mcp")]
mod sign_in;

use std::path::{Path, PathBuf};

#[cfg(not(feature = "mcp"))]
pub(super) use not_built::{add, file, sign_in_at, sign_in_to_all};
#[cfg(feature = "mcp")]
pub(super) use servers::{add, file};
#[cfg(feature = "mcp")]
pub(super) use sign_in::{sign_in_at, sign_in_to_all};

use super::settings::Settings;
use crate::Error;

/// It is not beside the database, so no backup of that holds the tokens.
fn token_directory() -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join("zeitlich/sign-ins"))
}

/// Refuses a run whose sandbox would show the tokens, whether it uses them or not.
pub(super) fn check_hides_tokens(settings: &Settings) -> Result<(), Error> {
    let Some(tokens) = token_directory().and_then(|it| it.canonicalize().ok()) else {
        return Ok(());
    };
    let given = settings.confining_workspace().into_iter().chain(settings.copy_of.as_deref());
    let mut shown = given.map(Path::new).chain(settings.access.read_only.iter().map(Path::new));
    match shown.find(|directory| tokens.starts_with(directory)) {
        None => Ok(()),
        Some(directory) => Err(Error::Setup(format!(
            "the agent could read the tokens in `{}`; give it a smaller directory than `{}`",
            tokens.display(),
            directory.display()
        ))),
    }
}
