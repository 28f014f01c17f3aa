//! Making room for what is shown inside something else that is shown.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::view::{Shown, View};
use crate::sandbox::providers::machine::{open, platform};

/// Makes the place for one entry of a view, and says whether the entry is still to be mounted.
pub(super) fn make(view: &View<'_>, at: &Path, shown: &Shown) -> io::Result<bool> {
    if let Shown::Scratch(folder) = shown {
        platform::create_private_dir(folder)?;
    }
    let Some((above, around)) = view.around(at) else { return Ok(true) };
    let inside = at.strip_prefix(above).map_err(io::Error::other)?;
    match (around, shown) {
        (Shown::Scratch(folder), _) => {
            in_scratch(folder, inside, shown)?;
            Ok(!matches!(shown, Shown::Link(_)))
        }
        (Shown::ReadOnly(_) | Shown::Writable(_), Shown::Link(_)) | (Shown::Link(_), _) => {
            Ok(false)
        }
        (Shown::ReadOnly(_), Shown::ReadOnly(_)) => Ok(false),
        // Bubblewrap cannot make a place in the first, and must not in the user's workspace.
        (Shown::ReadOnly(source) | Shown::Writable(source), _) => {
            Ok(source.join(inside).symlink_metadata().is_ok_and(|found| !found.is_symlink()))
        }
        (Shown::Text(_) | Shown::Empty, _) => Ok(true),
    }
}

/// Commands write here too, so a link of theirs is never followed. What is in the way moves aside.
pub(super) fn in_scratch(folder: &Path, place: &Path, shown: &Shown) -> io::Result<()> {
    let root = open::directory(folder)?;
    let is_file = match shown {
        Shown::ReadOnly(source) => !source.is_dir(),
        other => matches!(other, Shown::Text(_)),
    };
    let steps =
        Vec::from_iter(place.ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty()));
    for step in steps.into_iter().rev() {
        let link = match shown {
            Shown::Link(text) if step == place => Some(text),
            _ => None,
        };
        let wants_file = step == place && is_file;
        if let Ok(found) = root.symlink_metadata(step) {
            let fits = match link {
                Some(text) => root.read_link_contents(step).is_ok_and(|it| it == *text),
                None if wants_file => found.is_file(),
                None => found.is_dir(),
            };
            if fits {
                continue;
            }
            root.rename(step, &root, step.with_added_extension(crate::util::random::random()))?;
        }
        let made = match link {
            Some(text) => platform::symlink(&root, text, step),
            None if wants_file => root
                .open_with(step, cap_std::fs::OpenOptions::new().write(true).create_new(true))
                .map(drop),
            None => root.create_dir(step),
        };
        // Another command may be starting too.
        if let Err(error) = made
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(error);
        }
    }
    Ok(())
}
