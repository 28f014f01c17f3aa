use std::io::ErrorKind;

use super::page::{counted, quoted, with_remarks};
use super::version::Versions;
use super::{file, look_alike};
use crate::sandbox::{FileKind, Files};
use crate::tool;
use crate::tool::{ToolError, ToolOutput};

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
    let mut versions = Versions::of(files, &path);
    let mut remark = None;
    match files.stat(&path).await {
        Ok(metadata) if metadata.kind == FileKind::File => {
            versions = versions.allow_write(files, &path, &metadata, content.as_bytes()).await?;
            remark = metadata.broken_link_remark();
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            refuse_twin(files, &path).await?;
            remark = versions.was_seen().then(|| "it had been removed since you saw it".to_owned());
        }
        // The write says what is wrong with it.
        Ok(_) => {}
        Err(error) => return Err(file::failure(files, "write", &path, &error)),
    }
    file::save(files, &path, content.as_bytes()).await?;
    let report = format!("wrote {} to {}", counted(content.len(), "byte"), quoted(&path));
    versions.wrote(content.into_bytes()).await?;
    Ok(with_remarks(ToolOutput::text(report), [remark]).to_text())
}

/// Refuses to make a name that nobody could tell from one beside it.
async fn refuse_twin(files: &Files, path: &str) -> Result<(), ToolError> {
    let alike = look_alike::find(files, path).await;
    if alike.is_empty() {
        return Ok(());
    }
    Err(ToolError::new(format_args!(
        "{} was not written: a name in it only looks like one that exists; \
         give the path as in the JSON {}, or choose another name",
        quoted(path),
        look_alike::spelt_out(&alike)
    )))
}
