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
pub(super) struct Inventory(Mutex<Vec<Entry>>);

#[derive(Clone)]
struct Entry {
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

/// What is left at the end, each as lines to compare.
#[derive(Default)]
pub(super) struct Stock {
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
        let sandbox = |id: &SandboxId, paused| ResourceKind::Sandbox { id: id.clone(), paused };
        let snapshot =
            |it: &SandboxSnapshot| ResourceKind::Snapshot { snapshot: it.clone(), latest_of: None };
        let note = |provider, item, is_given, is_removed| {
            self.note(scope, provider, item, is_given, is_removed)
        };
        match (step, result) {
            (Step::Acquire { provider, origins }, StepResult::Acquired(got)) => {
                let existed =
                    matches!(origins.get(got.origin), Some(Origin::Take(_) | Origin::Borrow(_)));
                got.sandbox
                    .iter()
                    .for_each(|id| note(provider, sandbox(id, false), existed, false));
                got.temporary.iter().for_each(|it| note(provider, snapshot(it), false, false));
            }
            (Step::Snapshot { sandbox, .. }, StepResult::Snapshot(taken)) => {
                note(&sandbox.provider, snapshot(taken), false, false)
            }
            (Step::Pause(it), StepResult::Done) => {
                note(&it.provider, sandbox(&it.id, true), true, false)
            }
            (Step::Remove(it), StepResult::Done) => note(&it.provider, it.item.clone(), true, true),
            _ => {}
        }
    }

    fn note(
        &self,
        scope: &Scope,
        at: &ProviderRef,
        item: ResourceKind,
        is_given: bool,
        is_removed: bool,
    ) {
        let Ok(provider) = scope.registry.provider(at).cloned() else { return };
        let mut entries = lock(&self.0);
        match entries.iter_mut().find(|it| it.is(at, name(&item))) {
            Some(known) => (known.item, known.is_removed) = (item, is_removed),
            None => {
                let (run, files) = (Arc::clone(&scope.run), Vec::new());
                entries.push(Entry { run, provider, item, is_given, is_removed, files });
            }
        }
    }

    /// Keeps what was last seen of a sandbox that cannot be reached, as after its destruction.
    async fn read(&self, provider: &ProviderRef, id: &SandboxId) {
        let is_it = |entry: &Entry| entry.is(provider, id.as_str());
        let Some(entry) = lock(&self.0).iter().find(|it| is_it(it)).cloned() else { return };
        let Ok(sandbox) = entry.provider.manager.get(id).await else { return };
        let Ok(files) = sandbox.for_run(Arc::clone(&entry.run)).files() else { return };
        let lines = describe(&files, &entry.run.agent).await;
        lock(&self.0).iter_mut().filter(|it| is_it(it)).for_each(|it| it.files.clone_from(&lines));
    }

    pub(super) async fn take_stock(&self, kept: &[Kept]) -> Stock {
        let entries = lock(&self.0).clone();
        for entry in entries.iter().filter(|it| !it.is_removed) {
            if let ResourceKind::Sandbox { id, paused: false } = &entry.item {
                self.read(&entry.provider.reference(), id).await;
            }
        }
        let mut stock = Stock::default();
        for entry in lock(&self.0).iter() {
            let is_listed = |kept: &Kept| {
                let id = kept.sandbox_id().map(SandboxId::as_str);
                id.or(kept.snapshot().map(|it| it.data.as_str())) == Some(name(&entry.item))
            };
            if !(entry.is_removed || entry.is_given || kept.iter().any(is_listed)) {
                stock.leaked.push(format!("{entry}, `{}`", excerpt(name(&entry.item), 100)));
                continue;
            }
            stock.alive.extend((!entry.is_removed).then(|| entry.to_string()));
            stock.files.extend(entry.files.iter().cloned());
        }
        stock
    }

    /// Removes what the run made and left, which at a hosted provider would cost money.
    pub(super) async fn clear(&self) {
        let entries = std::mem::take(&mut *lock(&self.0));
        for entry in entries.iter().filter(|it| !(it.is_removed || it.is_given)) {
            // The comparison is over, and must not be hidden by a fault here.
            let _ = entry.provider.remove(&entry.item, None).await;
        }
    }
}

impl Entry {
    fn is(&self, provider: &ProviderRef, id: &str) -> bool {
        self.provider.reference() == *provider && name(&self.item) == id
    }
}

impl fmt::Display for Entry {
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
    let (mut lines, mut directories) = (Vec::new(), vec![".".to_owned()]);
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
