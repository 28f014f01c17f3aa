//! The repairs, and the order in which they are tried.

use self::Fix::{Apply, DropThinking, LeaveOut, LeaveOutBlamed};
use super::media::Which;
use crate::model::error::Complaint;
use crate::types::message::repairs::Repair::{
    self, AlternatingRoles, BlankReasoning, NoCaching, NoOutputSchema, NoSearches, NoStreamOptions,
    NoSystemRole, NoThinkingText, OnlyMaxCompletionTokens, OnlyMaxTokens, ShortIds,
};

#[derive(Clone, Copy)]
pub(super) enum Fix {
    Apply(Repair),
    /// All of the thread's thinking so far.
    DropThinking,
    LeaveOut(Which),
    /// The pictures and documents that the complaint points to.
    LeaveOutBlamed,
}

pub(super) struct Rung {
    pub(super) fixes: &'static [Fix],
    /// A complaint with one of these codes or words moves the rung to the front.
    hints: &'static [&'static str],
    /// Whether it is tried without a hint too.
    is_safe: bool,
}

const fn rung(fixes: &'static [Fix], hints: &'static [&'static str]) -> Rung {
    Rung { fixes, hints, is_safe: true }
}

const fn only_on(fixes: &'static [Fix], hints: &'static [&'static str]) -> Rung {
    Rung { fixes, hints, is_safe: false }
}

const PICTURES: &[&str] = &["image", "vision", "multimodal"];
const MEDIA: &[&str] = &["image", "vision", "multimodal", "document", "pdf"];

/// What costs the model least comes first. The last rungs are for several faults that a service
/// refuses in the same words.
pub(super) const LADDER: &[Rung] = &[
    only_on(&[LeaveOutBlamed], &["media_processing_failed"]),
    only_on(&[Apply(BlankReasoning)], &["reasoning_content"]),
    only_on(&[Apply(NoSystemRole)], &["system role", "developer instruction"]),
    only_on(&[Apply(NoStreamOptions)], &["stream_options"]),
    only_on(&[Apply(OnlyMaxCompletionTokens)], &["max_tokens"]),
    only_on(&[Apply(OnlyMaxTokens)], &["max_completion_tokens"]),
    rung(&[Apply(NoOutputSchema)], &["schema", "grammar", "response_format"]),
    rung(&[Apply(NoThinkingText)], &["summar", "display", "include_thoughts", "includethoughts"]),
    rung(&[Apply(ShortIds)], &["call id", "call_id"]),
    rung(&[Apply(AlternatingRoles)], &["role", "message_order"]),
    rung(&[DropThinking], &["thinking", "signature", "reasoning", "encrypted_content"]),
    rung(&[Apply(NoSearches)], &["search", "citation"]),
    // If the older ones stayed at a limit on their number, the model would never see another.
    rung(&[LeaveOut(Which::OlderPicturesOfTools)], PICTURES),
    rung(&[LeaveOutBlamed], MEDIA),
    rung(&[LeaveOut(Which::Older)], MEDIA),
    rung(&[LeaveOut(Which::NewDocuments)], &["document", "pdf"]),
    rung(&[LeaveOut(Which::NewPictures)], PICTURES),
    rung(&[LeaveOut(Which::All)], MEDIA),
    rung(&[Apply(NoCaching)], &["cach"]),
    rung(
        &[
            Apply(NoOutputSchema),
            Apply(NoThinkingText),
            Apply(ShortIds),
            Apply(AlternatingRoles),
            DropThinking,
        ],
        &[],
    ),
    rung(
        &[
            Apply(NoOutputSchema),
            Apply(NoThinkingText),
            Apply(ShortIds),
            Apply(AlternatingRoles),
            DropThinking,
            Apply(NoSearches),
            LeaveOut(Which::All),
            Apply(NoCaching),
        ],
        &[],
    ),
];

/// The rungs to try after `complaint`, with the first one last.
pub(super) fn order(complaint: &Complaint) -> Vec<&'static [Fix]> {
    let is_hinted = |rung: &&Rung| rung.hints.iter().any(|hint| complaint.words.contains(hint));
    let others = LADDER.iter().filter(|rung| rung.is_safe && !is_hinted(rung));
    LADDER.iter().filter(is_hinted).chain(others).rev().map(|rung| rung.fixes).collect()
}
