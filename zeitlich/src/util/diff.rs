//! The difference of two files, as git writes it.
//!
//! The writer of `similar` takes only UTF-8, and ends a line at a lone CR, which git does not.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// After this long the search for the shortest diff settles for a longer one.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The hunks of a unified diff, with `context` unchanged lines around each change.
pub(crate) fn hunks(old: &[u8], new: &[u8], context: usize) -> Vec<u8> {
    let [old, new] = [old, new].map(|it| Vec::from_iter(it.split_inclusive(|byte| *byte == b'\n')));
    let deadline = Some(Instant::now() + TIMEOUT);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    // Where each step begins is counted here, as a step that only adds or removes may not know.
    let (mut diff, mut shift) = (Vec::new(), 0_isize);
    for hunk in similar::group_diff_ops(steps, context) {
        let parts: Vec<_> = hunk.iter().map(|step| step.as_tag_tuple()).collect();
        let start = parts.iter().find(|(_, old, _)| !old.is_empty()).map_or(0, |it| it.1.start);
        let removed: usize = parts.iter().map(|(_, old, _)| old.len()).sum();
        let added: usize = parts.iter().map(|(_, _, new)| new.len()).sum();
        let (from, to) = (span(start, removed), span(start.saturating_add_signed(shift), added));
        diff.extend_from_slice(format!("@@ -{from} +{to} @@\n").as_bytes());
        shift += added.cast_signed() - removed.cast_signed();
        for (tag, in_old, in_new) in parts {
            if tag == DiffTag::Equal {
                write_lines(&mut diff, b' ', &old[in_old]);
            } else {
                write_lines(&mut diff, b'-', old.get(in_old).unwrap_or_default());
                write_lines(&mut diff, b'+', new.get(in_new).unwrap_or_default());
            }
        }
    }
    diff
}

fn span(start: usize, length: usize) -> String {
    match length {
        0 => format!("{start},0"),
        1 => (start + 1).to_string(),
        _ => format!("{},{length}", start + 1),
    }
}

fn write_lines(diff: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        diff.push(sign);
        diff.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            diff.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}
