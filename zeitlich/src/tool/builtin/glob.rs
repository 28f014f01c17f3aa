use super::file;
use super::page::{MAX_OUTPUT, Page, listed, quoted};
use super::pattern::{Names, Pattern};
use super::root::Root;
use super::walk::walk;
use crate::sandbox::{FileKind, Files};
use crate::tool;
use crate::tool::ToolError;

const MAX_PATHS: usize = 1000;

/// Lists the files whose path matches a pattern, sorted and relative to `root`.
///
/// It leaves out `.git` and what `.gitignore` and `.ignore` files exclude. To look into an ignored
/// directory, give it as `root`.
#[tool(idempotent)]
pub async fn Glob(
    files: &Files,
    /// Such as `src/**/*.{ts,tsx}`. `*` and `?` stay within a name, and `**/` is any number of
    /// directories, or none.
    pattern: String,
    /// The directory to search. The workspace by default.
    root: Option<String>,
) -> Result<String, ToolError> {
    let hint = if pattern.replace(r"\[", "").contains('[') {
        r"write `\[` for a bracket that is part of a name"
    } else {
        "only `**/` goes to any depth"
    };
    let pattern = Pattern::new(Names { pattern: "pattern", directory: "root" }, &pattern)?;
    let root = Root::new(files.workspace(), &root.unwrap_or_default());
    let located = file::locate(files, root.path()).await;
    let (path, metadata) =
        located.map_err(|error| file::failure(files, "search", root.path(), &error))?;
    let root = Root::new(files.workspace(), &path);
    let name = quoted(&path);
    if metadata.kind != FileKind::Directory {
        return Err(ToolError::new(format_args!("`root` must be a directory, and {name} is not")));
    }
    let (found, skipped) = walk(files, &root, pattern).await?;

    let mut page = Page::new(MAX_OUTPUT);
    let paths = found.iter().take(MAX_PATHS).map(|file| listed(root.relative(&file.path)));
    let shown = paths.map_while(|path| page.push(path.into_owned()).ok()).count();
    match found.len() {
        0 => page.note(format_args!(
            "no file in {name} matches, apart from any that are ignored; {hint}"
        )),
        total if shown < total => {
            page.note(format_args!(
                "the first {shown} of {total} files; narrow `pattern` or `root`"
            ));
        }
        _ => {}
    }
    skipped.report(&mut page);
    Ok(page.into_text())
}
