//! Drawing a directory for a prompt.

use std::io;

use super::{DirEntry, FileKind, Files};
use crate::util::text::excerpt;

const MAX_ENTRIES: usize = 500;
const MAX_ENTRIES_OF_ONE_DIRECTORY: usize = 100;
const MAX_NAME_BYTES: usize = 255;

/// One line of the drawing.
struct Node {
    label: String,
    level: usize,
    /// The path of a directory that is to be opened.
    directory: Option<String>,
    children: std::ops::Range<usize>,
}

impl Files {
    /// Draws a directory as a tree of `depth` levels, for a prompt.
    ///
    /// Directories come first, and each group is sorted. Links and hidden directories are named but
    /// not opened. At most 500 entries are shown, upper levels first, and 100 of one directory; a
    /// mark says where more are left out.
    ///
    /// ```text
    /// ./
    /// ├── src/
    /// │   └── main.rs
    /// └── Cargo.toml
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` cannot be listed. A directory below it that cannot is marked in the drawing.
    pub async fn tree(&self, path: &str, depth: usize) -> io::Result<String> {
        let path = if path.is_empty() { "." } else { path };
        let label = format!("{}/", printable(path.trim_end_matches('/')));
        let mut nodes = vec![Node { directory: Some(path.to_owned()), ..Node::leaf(label, 0) }];
        let mut room = MAX_ENTRIES;
        let mut next = 0;
        while let Some(node) = nodes.get_mut(next) {
            let (at, level) = (next, node.level);
            next += 1;
            let Some(directory) = node.directory.take().filter(|_| level < depth) else { continue };
            if room == 0 {
                node.label += " …";
                continue;
            }
            let mut entries = match self.list(&directory).await {
                Ok(entries) => entries,
                Err(error) if at == 0 => return Err(error),
                Err(_) => {
                    node.label += " (unreadable)";
                    continue;
                }
            };
            entries.sort_by_cached_key(|it| (!is_directory(it), it.name.to_lowercase()));
            let shown = entries.len().min(room).min(MAX_ENTRIES_OF_ONE_DIRECTORY);
            let (start, left_out) = (nodes.len(), entries.len() - shown);
            room -= shown;
            nodes.extend(entries[..shown].iter().map(|it| Node::of(it, &directory, level + 1)));
            if left_out > 0 {
                nodes.push(Node::leaf(format!("… {left_out} more"), level + 1));
            }
            nodes[at].children = start..nodes.len();
        }
        let mut drawing = nodes[0].label.clone();
        draw(&nodes, 0, "", &mut drawing);
        Ok(drawing)
    }
}

impl Node {
    fn leaf(label: String, level: usize) -> Self {
        Self { label, level, directory: None, children: 0..0 }
    }

    fn of(entry: &DirEntry, parent: &str, level: usize) -> Self {
        let mark = match entry.metadata.kind {
            FileKind::Directory => "/",
            FileKind::Symlink => "@",
            FileKind::File | FileKind::Other => "",
        };
        let opens = is_directory(entry) && !entry.name.starts_with('.');
        let directory = opens.then(|| format!("{}/{}", parent.trim_end_matches('/'), entry.name));
        Self { directory, ..Self::leaf(printable(&entry.name) + mark, level) }
    }
}

fn is_directory(entry: &DirEntry) -> bool {
    entry.metadata.kind == FileKind::Directory
}

/// A name must not be able to add lines of its own to a prompt.
fn printable(name: &str) -> String {
    excerpt(name, MAX_NAME_BYTES).replace(char::is_control, "\u{fffd}")
}

fn draw(nodes: &[Node], parent: usize, indent: &str, drawing: &mut String) {
    let children = &nodes[parent].children;
    for child in children.clone() {
        let is_last = child + 1 == children.end;
        let (branch, below) =
            if is_last { ("└── ", "    ") } else { ("├── ", "│   ") };
        drawing.extend(["\n", indent, branch, &nodes[child].label]);
        draw(nodes, child, &format!("{indent}{below}"), drawing);
    }
}
