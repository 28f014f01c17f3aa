//! A step from when it is handed out until it has its result.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::calls::Batch;
use super::hand_over::Speaker;
use super::{KeptResource, Start, Step, StepId};
use crate::types::{Failure, PendingItem};
use crate::util::json::is_default;

/// A step that was handed out and has no result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pending {
    pub(super) step: Step,
    /// Whether an earlier attempt may have had an effect that nobody recorded.
    pub(super) interrupted: bool,
    pub(super) status: Status,
    /// The attempt that may finish it, where several workers could.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) claim: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) claimed_at: Option<SystemTime>,
    /// What it waits for, or its child does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) items: Vec<PendingItem>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) decided: Vec<(PendingItem, u32)>,
    /// The inbox entries with signals for its child, and how many of them its present attempt began with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) signals: Vec<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) signals_at_start: usize,
    /// Whether its call has a result that says that it waits, and so can take no other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_aside: bool,
    /// Whether a workflow no longer awaits it, or the model has withdrawn it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_dropped: bool,
    /// What its attempts have asked a provider to make.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) requests: Vec<KeptResource>,
    /// Whether `decided` or `signals` has grown while a child is at work.
    #[serde(skip)]
    pub(super) has_new_decision: bool,
    /// How long the run had worked when the present attempt began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) worked_before: Duration,
}

impl Pending {
    pub(super) fn new(step: Step) -> Self {
        Self {
            step,
            interrupted: false,
            status: Status::Due,
            claim: None,
            claimed_at: None,
            items: Vec::new(),
            decided: Vec::new(),
            signals: Vec::new(),
            signals_at_start: 0,
            is_dropped: false,
            is_aside: false,
            requests: Vec::new(),
            has_new_decision: false,
            worked_before: Duration::ZERO,
        }
    }

    pub(super) fn is_under_way(&self) -> bool {
        matches!(self.status, Status::Running | Status::Cancelling)
    }

    /// Whether it does nothing until the model has replied.
    pub(super) fn stands_aside(&self) -> bool {
        self.is_aside && !self.is_dropped
    }

    /// Whether it is a call that has been decided, and that a workflow's code has yet to reach.
    pub(super) fn waits_for_code(&self) -> bool {
        matches!(self.step, Step::Tool { .. })
            && self.status == Status::Waiting
            && self.items.is_empty()
    }

    pub(super) fn start(
        &self,
        id: StepId,
        cancelled: bool,
        batch: &Batch,
        speaker: &Speaker,
    ) -> Start {
        let Self { step, interrupted, items, decided, .. } = self;
        let mut waits = items.iter().chain(decided.iter().map(|(item, _)| item));
        Start {
            id,
            step: step.clone(),
            interrupted: *interrupted,
            is_halfway: waits.any(|item| item.kind.comes_halfway()),
            cancelled,
            decided: decided.clone(),
            signals: self.signals.clone(),
            handed_to: speaker.current.clone(),
            planned: match step {
                Step::Tool { call, .. } => batch.planned(*call).cloned().map(Box::new),
                _ => None,
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Due,
    Running,
    Cancelling,
    Waiting,
    Stalled(Failure),
}
