//! The life of the sandbox that a run works in.

use serde::{Deserialize, Serialize};

use super::origin::{LastSandbox, Origin};
use super::{
    Acquired, BaseSnapshot, KeptResource, Note, Purpose, ResourceKind, SandboxPlan, SandboxRef,
    SandboxResource, Session, Step,
};
use crate::agent::rules::{Lifecycle, SandboxSource};
use crate::agent::{Checkpoint, Continuation, Mode, Shutdown};
use crate::types::{Exit, Failure, FailureKind, Kept, SandboxId, SandboxSnapshot};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct OwnSandbox {
    stage: Stage,
    pub(super) live: Option<SandboxId>,
    created: bool,
    /// What to do with it at the end; nothing, if it is somebody else's.
    shutdown: Option<Shutdown>,
    wants_base_snapshot: bool,
    /// Whether its files may differ from the checkpoint.
    changed: bool,
    checkpoint: Option<SandboxSnapshot>,
    /// Whether it may hold work that would go with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_work: bool,
    /// Whether an earlier run left it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_taken: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_lent: bool,
    /// Whether it is kept only because the run was stopped short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_spared: bool,
    /// The position of the last reply with a call that may have changed its files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changed_by: Option<u32>,
    /// What the model has yet to be told.
    pub(super) note: Option<Note>,
    /// What the thread's next run finds. None leaves that as it was.
    pub(super) left: Option<LastSandbox>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Wanted,
    Ready,
    Lost,
    /// It has the changes of a turn that was taken back.
    Rewound,
}

impl OwnSandbox {
    fn is_worth_sparing(&self, plan: &SandboxPlan) -> bool {
        self.has_work && !self.is_lent && plan.lifecycle.is_default
    }
}

const LOST: &str = "the run's sandbox no longer exists, and there is no checkpoint to restore it \
    from; `checkpoint: latest` lets a run survive this";

impl Session {
    /// What the sandbox needs between turns, if anything.
    pub(super) fn sandbox_upkeep(&mut self) -> Option<Step> {
        let (plan, own) = self.own()?;
        let origins = match (own.stage, &own.checkpoint) {
            (Stage::Wanted, _) => plan.origins.candidates.clone(),
            (Stage::Lost | Stage::Rewound, Some(checkpoint)) => {
                vec![Origin::Restore(checkpoint.clone())]
            }
            (Stage::Lost | Stage::Rewound, None) => {
                self.fail(Failure::new(FailureKind::SandboxLost, LOST));
                return None;
            }
            (Stage::Ready, _) if own.wants_base_snapshot => return self.snapshot(Purpose::Base),
            (Stage::Ready, _) => return self.checkpoint(),
        };
        Some(Step::Acquire { provider: plan.provider.clone(), origins })
    }

    pub(super) fn acquired(&mut self, acquired: Acquired) {
        let Acquired { origin, sandbox, is_lent, failure, temporary, account } = acquired;
        self.note_account(account);
        if let Some(snapshot) = temporary {
            self.discard(snapshot);
        }
        let (Some(plan), Some(own)) = (&self.plan.sandbox, &mut self.sandbox) else { return };
        let before = std::mem::replace(&mut own.live, sandbox);
        match std::mem::replace(&mut own.stage, Stage::Ready) {
            Stage::Lost => {
                own.changed = false;
                own.note = Some(Note::Restored);
                return;
            }
            Stage::Rewound => {
                own.changed = false;
                if let Some(rejected) = before {
                    self.discard_sandbox(rejected);
                }
                return;
            }
            Stage::Wanted | Stage::Ready => {}
        }
        own.is_lent = is_lent;
        own.note = plan.origins.note(origin, is_lent);
        let provider = plan.provider.id.clone();
        let used_up = plan.origins.used_up(origin).map(|id| (provider.clone(), id.clone()));
        self.owned.for_parent.taken.extend(used_up);
        let (Some(id), Some(origin)) = (&own.live, plan.origins.candidates.get(origin)) else {
            return;
        };
        if let Origin::Borrow(_) = origin {
            let id = id.clone();
            own.left = Some(LastSandbox::Sandbox {
                provider,
                id,
                borrowed: true,
                spared_for: None,
                options: None,
            });
            return;
        }
        own.created = matches!(origin, Origin::New);
        own.changed = true;
        own.is_taken = matches!(origin, Origin::Take(_));
        own.has_work = own.is_taken || !own.created && self.plan.depth > 0;
        own.shutdown = Some(match plan.lifecycle {
            Lifecycle { start: SandboxSource::Agent(_), is_default: true, .. } if is_lent => {
                Shutdown::Destroy
            }
            Lifecycle { if_created, .. } if own.created => if_created,
            Lifecycle { otherwise, .. } => otherwise,
        });
        own.wants_base_snapshot = match plan.base_snapshot {
            BaseSnapshot::No => false,
            BaseSnapshot::Requested => true,
            BaseSnapshot::IfCreated => own.created,
        };
        if let Some(failure) = failure {
            own.changed = false;
            own.shutdown = Some(Shutdown::Destroy);
            self.fail(failure);
        }
    }

    /// A step may have changed its files: a hook, or a call of the reply at this position.
    pub(super) fn sandbox_changed(&mut self, reply: Option<u32>) {
        if let Some(own) = &mut self.sandbox {
            own.changed = true;
            own.has_work |= reply.is_some();
            own.changed_by = reply.or(own.changed_by);
        }
    }

    /// The turn of the reply at this position was taken back.
    pub(super) fn rewind_sandbox(&mut self, reply: u32) {
        let Some(own) = self.sandbox.as_mut().filter(|own| own.stage == Stage::Ready) else {
            return;
        };
        let was_changed = own.changed_by.take() == Some(reply);
        if own.changed && own.checkpoint.is_some() {
            own.stage = Stage::Rewound;
        } else if was_changed {
            own.note = Some(Note::NotRewound);
        }
    }

    /// The run was stopped short. Its work stays for the thread, unless its agent says `destroy`.
    pub(super) fn spare_sandbox(&mut self) {
        let (Some(plan), Some(own)) = (&self.plan.sandbox, &mut self.sandbox) else { return };
        if own.shutdown == Some(Shutdown::Destroy)
            && own.is_worth_sparing(plan)
            && self.plan.depth == 0
        {
            own.is_spared = true;
            own.shutdown = Some(plan.lifecycle.keeping());
        }
    }

    /// The run never began, so its model was not told of the new sandbox. The next run's must be.
    pub(super) fn give_up_new_sandbox(&mut self) {
        let (Some(plan), Some(own)) = (&self.plan.sandbox, &mut self.sandbox) else { return };
        if own.created && plan.lifecycle.start == SandboxSource::Agent(Mode::Continue) {
            own.shutdown = Some(Shutdown::Destroy);
            own.left = Some(LastSandbox::Lost);
        }
    }

    /// Spares what the run holds for its subagents' later calls. A subagent passes that up.
    pub(super) fn spare_subagents_work(&mut self) {
        let work = self.owned.take_work();
        if self.is_root() {
            let for_thread =
                |it: SandboxResource| KeptResource { goes_with_thread: true, ..it.into() };
            self.owned.kept.extend(work.into_iter().map(for_thread));
        } else {
            self.owned.for_parent.held.extend(work);
        }
    }

    /// The run's sandbox, if it is the run's own to pause and the provider can resume it again.
    pub(super) fn pausable_sandbox(&self) -> Option<SandboxRef> {
        let (plan, own) = self.own()?;
        self.live_sandbox().filter(|_| plan.can_pause && own.shutdown.is_some())
    }

    /// Whether the run may remove its sandbox, and the files with it.
    pub(super) fn owns_its_files(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|own| own.shutdown.is_some() && !own.is_lent)
    }

    pub(super) fn replace_sandbox(&mut self, new: SandboxId) {
        let Some(own) = &mut self.sandbox else { return };
        own.stage = Stage::Ready;
        if let Some(old) = own.live.replace(new) {
            self.discard_sandbox(old);
        }
    }

    pub(super) fn lose_sandbox(&mut self) {
        // Calls that are still to start keep the id, so each learns of the loss by itself.
        if let Some(own) = &mut self.sandbox {
            own.stage = Stage::Lost;
        }
    }

    pub(super) fn snapshot_taken(&mut self, purpose: Purpose, snapshot: SandboxSnapshot) {
        let agent = self.plan.agent.clone();
        let thread = (purpose == Purpose::Exit).then(|| self.plan.thread.clone());
        let resource =
            self.resource(ResourceKind::Snapshot { snapshot: snapshot.clone(), latest_of: thread });
        let (Some(plan), Some(own)) = (&self.plan.sandbox, &mut self.sandbox) else { return };
        let owned = &mut self.owned;
        let kept_resource = |kept| KeptResource::new(kept, plan.provider.clone());
        match purpose {
            Purpose::Base => {
                own.wants_base_snapshot = false;
                if plan.base_snapshot == BaseSnapshot::Requested {
                    owned.kept.push(kept_resource(Kept::BaseSnapshot { agent, snapshot }));
                } else {
                    owned.for_parent.base.clone_from(&resource);
                    owned.for_parent.held.extend(resource);
                }
            }
            Purpose::LatestCheckpoint | Purpose::ThreadCheckpoint { .. } => {
                own.changed = false;
                self.replace_checkpoint(Some(snapshot));
            }
            Purpose::Exit => {
                own.shutdown = Some(Shutdown::Destroy);
                own.left = Some(LastSandbox::Snapshot(snapshot.clone()));
                match plan.lifecycle.start.travels_by_snapshot() {
                    true => {
                        let has_work = own.is_worth_sparing(plan);
                        owned
                            .for_parent
                            .held
                            .extend(resource.map(|it| SandboxResource { has_work, ..it }));
                    }
                    false => owned.kept.push(kept_resource(Kept::Snapshot { agent, snapshot })),
                }
            }
        }
    }

    pub(super) fn checkpoint_given_up(&mut self) {
        if let Some(own) = &mut self.sandbox {
            own.changed = false;
        }
    }

    pub(super) fn sandbox_step_failed(&mut self, step: &Step, failure: Failure) {
        let lost = failure.kind() == FailureKind::SandboxLost;
        let (Some(plan), Some(own)) = (&self.plan.sandbox, &mut self.sandbox) else { return };
        match step {
            // The rejected turn's files stay, and are not recorded as the thread's.
            Step::Acquire { .. } if own.stage == Stage::Rewound => {
                own.stage = Stage::Ready;
                own.changed = false;
                own.note = Some(Note::NotRewound);
            }
            Step::Acquire { .. } if lost && !plan.origins.named => {
                own.left = Some(LastSandbox::Lost)
            }
            Step::Acquire { .. } => {}
            _ if lost => {
                own.stage = Stage::Lost;
                if self.exit.is_none() {
                    return;
                }
            }
            Step::Snapshot { purpose: Purpose::Exit, .. } => {
                own.shutdown = Some(Shutdown::Destroy);
                own.left = Some(LastSandbox::Lost);
            }
            // The files were meant to survive, so the sandbox runs on, and is listed.
            Step::Pause(_) => self.leave_running_sandbox(),
            _ => {
                own.changed = false;
                own.wants_base_snapshot = false;
            }
        }
        self.fail(failure);
    }

    /// The next step that the sandbox needs at the end of the run, if any.
    pub(super) fn shut_down_sandbox(&mut self) -> Option<Step> {
        // Work that was spared once stays until a run completes it.
        if self.sandbox.as_ref()?.is_taken && self.exit != Some(Exit::Completed) {
            self.spare_sandbox();
        }
        let (plan, own) = self.own()?;
        let keeps_every_turn = plan.lifecycle.checkpoint == Some(Checkpoint::EveryTurn);
        if own.stage == Stage::Rewound {
            if own.live.is_some() && own.shutdown != Some(Shutdown::Destroy) {
                return self.sandbox_upkeep();
            }
        } else if own.stage == Stage::Lost {
            let own = self.sandbox.as_mut()?;
            own.live = None;
            own.left = Some(LastSandbox::Lost);
        } else if own.changed && keeps_every_turn && self.progress.begun {
            return self.checkpoint();
        }
        let sandbox = self.live_sandbox();
        match sandbox.zip(self.sandbox.as_ref()?.shutdown) {
            Some((_, Shutdown::Snapshot)) => return self.snapshot(Purpose::Exit),
            Some((sandbox, Shutdown::Pause | Shutdown::PauseUntilParentClose)) => {
                return Some(Step::Pause(sandbox));
            }
            Some((_, Shutdown::Keep | Shutdown::KeepUntilParentClose)) => {
                self.leave_running_sandbox()
            }
            Some((sandbox, Shutdown::Destroy)) => {
                let own = self.sandbox.as_mut()?;
                own.live = None;
                own.left.get_or_insert(LastSandbox::Nothing);
                // It may have been given one that a subagent has kept too.
                self.owned.forget(&sandbox.provider.id, &sandbox.id);
                return self
                    .resource(ResourceKind::Sandbox { id: sandbox.id, paused: false })
                    .map(Step::Remove);
            }
            None => {}
        }
        self.replace_checkpoint(None);
        None
    }

    pub(super) fn leave_paused_sandbox(&mut self) {
        self.leave_sandbox(|id| ResourceKind::Sandbox { id, paused: true });
    }

    fn leave_running_sandbox(&mut self) {
        self.leave_sandbox(|id| ResourceKind::Sandbox { id, paused: false });
    }

    /// Lets the sandbox outlive the run, for the user or until the parent ends.
    fn leave_sandbox(&mut self, left_as: fn(SandboxId) -> ResourceKind) {
        let Some(sandbox) = self.live_sandbox() else { return };
        let resource = self.resource(left_as(sandbox.id.clone()));
        let (Some(plan), Some(own)) = (&self.plan.sandbox, &mut self.sandbox) else { return };
        own.live = None;
        self.owned.forget(&sandbox.provider.id, &sandbox.id);
        own.left = Some(LastSandbox::Sandbox {
            provider: sandbox.provider.id,
            id: sandbox.id,
            borrowed: false,
            options: plan.origins.options_of(own.created),
            spared_for: own.is_spared.then(|| self.plan.agent.clone()),
        });
        let is_base = match plan.lifecycle.start {
            SandboxSource::Once(Continuation::Continue) => true,
            SandboxSource::Once(Continuation::Fork) => own.created,
            _ => false,
        };
        if is_base {
            self.owned.for_parent.base.clone_from(&resource);
        }
        match own.shutdown {
            Some(Shutdown::Keep | Shutdown::Pause) => {
                let goes_with_thread = plan.lifecycle.is_default;
                let kept = resource.map(|it| KeptResource { goes_with_thread, ..it.into() });
                self.owned.kept.extend(kept);
            }
            _ => {
                let has_work = own.is_worth_sparing(plan);
                self.owned
                    .for_parent
                    .held
                    .extend(resource.map(|it| SandboxResource { has_work, ..it }));
            }
        }
    }

    /// Whether the thread has turns whose files are yet to be saved.
    pub(crate) fn checkpoint_is_due(&self) -> bool {
        let due = self.checkpoint().filter(|_| self.batch.is_empty());
        matches!(due, Some(Step::Snapshot { purpose: Purpose::ThreadCheckpoint { .. }, .. }))
    }

    pub(super) fn checkpoint_if_ready(&self) -> Option<Step> {
        self.checkpoint()
            .filter(|_| self.sandbox.as_ref().is_some_and(|it| it.stage == Stage::Ready))
    }

    fn checkpoint(&self) -> Option<Step> {
        let (plan, own) = self.own()?;
        self.snapshot(match plan.lifecycle.checkpoint.filter(|_| own.changed)? {
            Checkpoint::Latest => Purpose::LatestCheckpoint,
            // The first one holds from the prompt on, which is yet to be appended.
            Checkpoint::EveryTurn => Purpose::ThreadCheckpoint {
                position: self.progress.position + u32::from(!self.progress.begun),
                turn: self.progress.turns,
            },
        })
    }

    fn replace_checkpoint(&mut self, newer: Option<SandboxSnapshot>) {
        let (Some(plan), Some(own)) = (&self.plan.sandbox, &mut self.sandbox) else { return };
        let older = std::mem::replace(&mut own.checkpoint, newer);
        if let (Some(snapshot), Some(Checkpoint::Latest)) = (older, plan.lifecycle.checkpoint) {
            self.discard(snapshot);
        }
    }

    fn discard(&mut self, snapshot: SandboxSnapshot) {
        if let Some(resource) = self.resource(ResourceKind::Snapshot { snapshot, latest_of: None })
        {
            self.owned.discard(resource);
        }
    }

    /// A snapshot that is in use waits for this run's end, then for its parent's, and then is listed.
    pub(super) fn still_in_use(&mut self, snapshot: SandboxResource) {
        match (&self.exit, self.plan.depth) {
            (None, _) => self.owned.hold(snapshot),
            (Some(_), 1..) => self.owned.for_parent.held.push(snapshot),
            (Some(_), 0) => self.owned.kept.push(snapshot.into()),
        }
    }

    pub(super) fn discard_sandbox(&mut self, id: SandboxId) {
        if let Some(resource) = self.resource(ResourceKind::Sandbox { id, paused: false }) {
            self.owned.discard(resource);
        }
    }

    fn snapshot(&self, purpose: Purpose) -> Option<Step> {
        Some(Step::Snapshot { sandbox: self.live_sandbox()?, purpose })
    }

    fn resource(&self, item: ResourceKind) -> Option<SandboxResource> {
        let provider = self.plan.sandbox.as_ref()?.provider.clone();
        Some(SandboxResource { agent: self.plan.agent.clone(), provider, item, has_work: false })
    }

    fn own(&self) -> Option<(&SandboxPlan, &OwnSandbox)> {
        self.plan.sandbox.as_ref().zip(self.sandbox.as_ref())
    }
}
