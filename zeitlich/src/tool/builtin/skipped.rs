//! What a search could not look at, so that the model does not take silence for absence.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::page::{Page, counted, quoted};
use crate::util::text::excerpt;

const MAX_NAMED: usize = 5;

/// Paths, with the reason for each.
#[derive(Default)]
pub(super) struct Skipped(BTreeMap<String, String>);

impl Skipped {
    pub(super) fn add(&mut self, path: &str, reason: impl Display) {
        self.0.insert(path.to_owned(), excerpt(&reason.to_string(), 300).into_owned());
    }

    pub(super) fn report(&self, page: &mut Page) {
        for (path, reason) in self.0.iter().take(MAX_NAMED) {
            page.note(format_args!("skipped {}: {reason}", quoted(path)));
        }
        if let more @ 1.. = self.0.len().saturating_sub(MAX_NAMED) {
            page.note(format_args!("skipped {}", counted(more, "more path")));
        }
    }
}
