//! What a program without the feature `mcp` has instead.

use crate::cli::CliError;
use crate::{Error, RuntimeBuilder};

const NOT_BUILT: &str = "this program was built without MCP; add the feature `mcp` of `zeitlich`";

pub(in crate::cli) fn file(_: &str) -> Result<String, String> {
    Err(NOT_BUILT.to_owned())
}

pub(in crate::cli) async fn add(
    _: RuntimeBuilder,
    _: &str,
    _: &str,
    _: Option<&str>,
) -> Result<RuntimeBuilder, Error> {
    Err(Error::Setup(NOT_BUILT.to_owned()))
}

pub(in crate::cli) async fn sign_in_at(
    _: &str,
    _: &str,
    _: &str,
    _: Option<&str>,
) -> Result<bool, CliError> {
    Err(Error::Setup(NOT_BUILT.to_owned()).into())
}

pub(in crate::cli) async fn sign_in_to_all(
    _: &str,
    _: &str,
    _: Option<&str>,
) -> Result<(), CliError> {
    Err(Error::Setup(NOT_BUILT.to_owned()).into())
}
