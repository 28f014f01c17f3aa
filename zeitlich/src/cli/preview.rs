//! Showing a call that waits for approval. Nothing is shortened, since the approval is for all of it.

use std::path::Path;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use serde::Deserialize;
use serde_json::Value;

use crate::PendingItem;
use crate::sandbox::Local;
use crate::tool::builtin::Edit;

/// A larger file is not read, and the call is shown without it.
const MAX_FILE_BYTES: u64 = 20_000_000;

/// `files` is the run's directory, if that is on this machine.
pub(super) fn describe(item: &PendingItem, files: Option<&Path>) -> String {
    let reason = item.reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
    let details = details(item, files).map(|details| format!("\n{details}"));
    let details = details.unwrap_or_else(|| format!(" {}\n", item.arguments));
    format!("{} wants to call {}{reason}:{details}", item.agent, item.tool)
}

/// None unless it is a call of a built-in tool that has a better form than its JSON.
fn details(item: &PendingItem, files: Option<&Path>) -> Option<String> {
    let mut arguments: serde_json::Map<_, _> = serde_json::from_str(&item.arguments).ok()?;
    let mut take = |name: &str| arguments.remove(name)?.as_str().map(str::to_owned);
    let shown = if item.tool == "Bash" {
        take("command")?.lines().map(|line| format!("  $ {line}\n")).collect()
    } else {
        let path = take("path")?;
        let before = files.and_then(|files| current(files, &path));
        let hunks = match item.tool.as_str() {
            "FileWrite" => write(before, &take("content")?),
            "FileEdit" => edit(before, &[std::mem::take(&mut arguments).into()])?,
            "FileMultiEdit" => edit(before, arguments.remove("edits")?.as_array()?)?,
            _ => return None,
        };
        let path = path.replace('\n', "\\n");
        format!("--- {path}\n+++ {path}\n{hunks}")
    };
    let others = (!arguments.is_empty()).then(|| format!("  with {}\n", Value::from(arguments)));
    Some(shown + &others.unwrap_or_default())
}

/// What a file in `files` holds, which is nothing if it does not exist.
fn current(files: &Path, path: &str) -> Option<Vec<u8>> {
    let path = Path::new(path);
    let path =
        path.strip_prefix(files).or_else(|_| path.strip_prefix(Local::WORKSPACE)).unwrap_or(path);
    let directory = Dir::open_ambient_dir(files, ambient_authority()).ok()?;
    match directory.metadata(path) {
        Ok(found) if found.is_file() && found.len() <= MAX_FILE_BYTES => directory.read(path).ok(),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Some(Vec::new()),
        _ => None,
    }
}

fn write(before: Option<Vec<u8>>, content: &str) -> String {
    match before {
        Some(before) if before == content.as_bytes() && !before.is_empty() => {
            "(the file holds this text already)\n".to_owned()
        }
        Some(before) => hunks(&before, content.as_bytes()),
        None => format!("(in place of whatever it holds)\n{}", hunks(b"", content.as_bytes())),
    }
}

fn edit(before: Option<Vec<u8>>, edits: &[Value]) -> Option<String> {
    let in_the_file = before.and_then(|before| {
        let apply = |text: Vec<u8>, edit| Some(Edit::deserialize(edit).ok()?.apply(&text).ok()?.0);
        Some(hunks(&before, &edits.iter().try_fold(before.clone(), apply)?))
    });
    in_the_file.or_else(|| edits.iter().map(without_the_file).collect())
}

fn without_the_file(edit: &Value) -> Option<String> {
    Edit::deserialize(edit).ok()?;
    let lines = |sign, name: &str| {
        let lines = edit[name].as_str().unwrap_or_default().lines();
        lines.map(|line| format!("{sign}{line}\n")).collect::<String>()
    };
    let place = if edit["replace_all"] == true { "everywhere" } else { "once" };
    Some(format!("@@ {place} @@\n{}{}", lines('-', "old_string"), lines('+', "new_string")))
}

fn hunks(before: &[u8], after: &[u8]) -> String {
    String::from_utf8_lossy(&crate::util::diff::hunks(before, after, 3)).into_owned()
}
