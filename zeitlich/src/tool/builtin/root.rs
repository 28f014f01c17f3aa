//! Where a search starts.

/// A path without `.` or `..`: relative to the workspace if it lies there, and else absolute.
#[derive(Clone)]
pub(super) struct Root {
    prefix: String,
}

impl Root {
    pub(super) fn new(workspace: &str, path: &str) -> Self {
        let start = if path.starts_with('/') { "" } else { workspace };
        let names = resolve(start.split('/').chain(path.split('/')));
        let (lead, names) = match names.strip_prefix(&*resolve(workspace.split('/'))) {
            Some(inside) => ("", inside),
            None => ("/", &*names),
        };
        let mut prefix = lead.to_owned();
        for name in names {
            prefix.extend([name, "/"]);
        }
        Self { prefix }
    }

    pub(super) fn path(&self) -> &str {
        path_of(&self.prefix)
    }

    /// What the paths below it start with: nothing for the workspace, else its path and a `/`.
    pub(super) fn prefix(&self) -> &str {
        &self.prefix
    }

    /// A path below it, without the prefix.
    pub(super) fn relative<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.prefix).unwrap_or(path)
    }

    /// The prefixes of the directories above it, from the workspace down.
    pub(super) fn ancestors(&self) -> Vec<&str> {
        let inside = if self.prefix.starts_with('/') { "" } else { &self.prefix };
        let ends = inside.match_indices('/').map(|(slash, _)| slash + 1);
        let ends = std::iter::once(0).chain(ends).filter(|&end| end < inside.len());
        ends.map(|end| &inside[..end]).collect()
    }
}

/// The directory that has this prefix.
pub(super) fn path_of(prefix: &str) -> &str {
    match prefix {
        "" => ".",
        "/" => "/",
        _ => prefix.trim_end_matches('/'),
    }
}

fn resolve<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut resolved = Vec::new();
    for name in names {
        match name {
            "" | "." => {}
            ".." => {
                resolved.pop();
            }
            _ => resolved.push(name),
        }
    }
    resolved
}
