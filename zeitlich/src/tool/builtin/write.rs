use super::file;
use super::page::{counted, quoted};
use crate::sandbox::Files;
use crate::tool;
use crate::tool::ToolError;

/// Creates a file, with its parent directories, or replaces all that it holds.
///
/// To change part of a file, edit it instead.
#[tool(idempotent)]
pub async fn FileWrite(
    files: &mut Files,
    /// The file, relative to the workspace or absolute.
    path: String,
    /// The whole text, which is written exactly as given.
    content: String,
) -> Result<String, ToolError> {
    file::save(files, &path, content.as_bytes()).await?;
    Ok(format!("wrote {} to {}", counted(content.len(), "byte"), quoted(&path)))
}
