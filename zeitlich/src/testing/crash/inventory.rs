//! The sandboxes and snapshots of one run, also those whose receipts a crash swallowed.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use crate::execution::registry::Provider;
use crate::execution::step::Scope;
use crate::sandbox::{FileKind, Files};
use crate::session::origin::Origin;
use crate::session::{ProviderRef, ResourceKind, Step, StepResult};
use crate::types::{Kept, RunContext, SandboxId, SandboxSnapshot};
use crate::util::sync::lock;
use crate::util::text::excerpt;

#[derive(Default)]
pub(super) struct Inventory(Mutex<Vec<Tracked>>);

#[derive(Clone)]
struct Tracked {
    /// The run that had it first.
    run: Arc<RunContext>,
    provider: Provider,
    item: ResourceKind,
    /// Whether it existed before the run, and so is the user's to remove.
    is_given: bool,
    is_removed: bool,
    /// A line for each file, as it was last seen.
    files: Vec<String>,
}

/// What a step did about a sandbox or a snapshot.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Made,
    Found,
    Removed,
}

/// What is left at the end, each as lines to compare.
#[derive(Default)]
pub(super) struct Remains {
    pub(super) files: Vec<String>,
    pub(super) alive: Vec<String>,
    /// What is alive, and not in the outcome.
    pub(super) leaked: Vec<String>,
}

impl Inventory {
    /// Reads a sandbox's files while that can still be done.
    pub(super) async fn before(&self, step: &Step) {
        match step {
            Step::Pause(sandbox) => self.read(&sandbox.provider, &sandbox.id).await,
            Step::Remove(resource) => {
                if let ResourceKind::Sandbox { id, paused: false } = &resource.item {
                    self.read(&resource.provider, id).await;
                }
            }
            _ => {}
        }
    }

    pub(super) fn after(&self, scope: &Scope, step: &Step, result: &StepResult) {
        let running = |id: &SandboxId| ResourceKind::Sandbox { id: id.clone(), paused: false };
        let snapshot =
            |it: &SandboxSnapshot| ResourceKind::Snapshot { snapshot: it.clone(), latest_of: None };
        match (step, result) {
            (Step::Acquire { provider, origins }, StepResult::Acquired(got)) => {
                let existed =
                    matches!(origins.get(got.origin), Some(Origin::Take(_) | Origin::Borrow(_)));
                let change = if existed { Change::Found } else { Change::Made };
                if let Some(id) = &got.sandbox {
                    self.note(scope, provider, running(id), change);
                }
                if let Some(temporary) = &got.temporary {
                    self.note(scope, provider, snapshot(temporary), Change::Made);
                }
            }
            (Step::Snapshot { sandbox, .. }, StepResult::Snapshot(taken)) => {
                self.note(scope, &sandbox.provider, snapshot(taken), Change::Made);
            }
            (Step::Pause(sandbox), StepResult::Done) => {
                let paused = ResourceKind::Sandbox { id: sandbox.id.clone(), paused: true };
                self.note(scope, &sandbox.provider, paused, Change::Found);
            }
            (Step::Remove(resource), StepResult::Done) => {
                self.note(scope, &resource.provider, resource.item.clone(), Change::Removed);
            }
            _ => {}
        }
    }

    fn note(&self, scope: &Scope, at: &ProviderRef, item: ResourceKind, change: Change) {
        let Ok(provider) = scope.registry.provider(at).cloned() else { return };
        let is_removed = change == Change::Removed;
        let mut entries = lock(&self.0);
        if let Some(known) = entries.iter_mut().find(|entry| entry.is(at, name(&item))) {
            known.item = item;
            known.is_removed = is_removed;
            return;
        }
        let run = Arc::clone(&scope.run);
        let is_given = change != Change::Made;
        entries.push(Tracked { run, provider, item, is_given, is_removed, files: Vec::new() });
    }

    /// Keeps what was last seen of a sandbox that cannot be reached, as after its destruction.
    async fn read(&self, provider: &ProviderRef, id: &SandboxId) {
        let is_it = |entry: &Tracked| entry.is(provider, id.as_str());
        let Some(entry) = lock(&self.0).iter().find(|it| is_it(it)).cloned() else { return };
        let Ok(sandbox) = entry.provider.manager.get(id).await else { return };
        let Ok(files) = sandbox.for_run(Arc::clone(&entry.run)).files() else { return };
        let lines = describe(&files, &entry.run.agent).await;
        if let Some(entry) = lock(&self.0).iter_mut().find(|entry| is_it(entry)) {
            entry.files = lines;
        }
    }

    pub(super) async fn remains(&self, kept: &[Kept]) -> Remains {
        let entries = lock(&self.0).clone();
        for entry in entries.iter().filter(|entry| !entry.is_removed) {
            if let ResourceKind::Sandbox { id, paused: false } = &entry.item {
                self.read(&entry.provider.reference(), id).await;
            }
        }
        let mut remains = Remains::default();
        for entry in lock(&self.0).iter() {
            let is_listed = |kept: &Kept| {
                let id = kept.sandbox_id().map(SandboxId::as_str);
                id.or(kept.snapshot().map(|it| it.data.as_str())) == Some(name(&entry.item))
            };
            if !(entry.is_removed || entry.is_given || kept.iter().any(is_listed)) {
                remains.leaked.push(format!("{entry}, `{}`", excerpt(name(&entry.item), 100)));
                continue;
            }
            if !entry.is_removed {
                remains.alive.push(entry.to_string());
            }
            remains.files.extend(entry.files.iter().cloned());
        }
        remains
    }

    /// Removes what the run made and left, which at a hosted provider would cost money.
    pub(super) async fn clear(&self) {
        let entries = std::mem::take(&mut *lock(&self.0));
        for entry in entries.iter().filter(|entry| !(entry.is_removed || entry.is_given)) {
            // The comparison is over, and must not be hidden by a fault here.
            let _ = entry.provider.remove(&entry.item, None, None).await;
        }
    }
}

impl Tracked {
    fn is(&self, provider: &ProviderRef, id: &str) -> bool {
        self.provider.reference().name == provider.name && name(&self.item) == id
    }
}

impl fmt::Display for Tracked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.item {
            ResourceKind::Sandbox { paused: false, .. } => "running sandbox",
            ResourceKind::Sandbox { paused: true, .. } => "paused sandbox",
            ResourceKind::Snapshot { .. } => "snapshot",
        };
        write!(f, "a {kind} of `{}` at `{}`", self.run.agent, self.provider.reference().id)
    }
}

impl fmt::Debug for Inventory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inventory").finish_non_exhaustive()
    }
}

fn name(item: &ResourceKind) -> &str {
    match item {
        ResourceKind::Sandbox { id, .. } => id.as_str(),
        ResourceKind::Snapshot { snapshot, .. } => &snapshot.data,
    }
}

/// A line for all that is below the workspace. Links are not followed.
async fn describe(files: &Files, agent: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut directories = vec![".".to_owned()];
    while let Some(directory) = directories.pop() {
        let listed = files.list(&directory).await;
        lines.extend(listed.as_ref().err().map(|it| format!("{directory}: {}", it.kind())));
        for entry in listed.unwrap_or_default() {
            let path = format!("{directory}/{}", entry.name);
            let content = match entry.metadata.kind {
                FileKind::File => files.read(&path).await.map(|bytes| summary(&bytes)),
                FileKind::Symlink => {
                    files.read_link(&path).await.map(|to| format!("a link to {to}"))
                }
                FileKind::Directory => {
                    directories.push(path.clone());
                    Ok("a directory".to_owned())
                }
                FileKind::Other => Ok("a special file".to_owned()),
            };
            let content = content.unwrap_or_else(|error| error.kind().to_string());
            lines.push(format!("{path} of `{agent}`: {content}"));
        }
    }
    lines
}

fn summary(bytes: &[u8]) -> String {
    const SHOWN: usize = 100;
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| text.len() <= SHOWN) {
        return format!("{text:?}");
    }
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    format!("{} bytes with the hash {:016x}", bytes.len(), hasher.finish())
}
