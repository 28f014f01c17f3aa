//! One round of a run: what has happened, all that the session decides from it, and their commit.

use std::sync::Arc;

use super::round::Round;
use crate::execution::step::Scope;
use crate::session::{Command, Input, Session, Start, Step};
use crate::store::{Commit, Fence, RunState, Write};
use crate::types::StoreError;
use crate::types::inbox::InboxEntry;

/// Who may commit to a run.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Writer<'a> {
    /// One driver, for as long as this fence of the tree's root holds.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    Sole(&'a Fence),
    /// Whoever has read the run last. Each commit raises the run's own fence.
    #[cfg_attr(not(feature = "temporal"), allow(dead_code))]
    Shared,
}

pub(in crate::engine) enum RoundEnd {
    /// `commands` may be carried out now.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    Committed { commands: Vec<Command>, commit: Arc<Commit> },
    /// `change` declined.
    Declined,
    /// Somebody else has written the run, or has taken it over.
    Conflict,
}

/// Applies `change` to a copy of the session, commits what follows, and then updates `state`.
///
/// `change` is called again whenever the inbox has grown meanwhile.
pub(in crate::engine) async fn commit_round(
    scope: &Scope,
    state: &mut RunState,
    writer: Writer<'_>,
    mut change: impl FnMut(&mut Round<'_>) -> bool,
) -> Result<RoundEnd, StoreError> {
    state.session.check_version()?;
    let mut has_denied = false;
    loop {
        scope.fetch_inbox(state.inbox_len).await?;
        let (mut session, mut writes, draft) = (state.session.clone(), Vec::new(), scope.draft());
        session.handle(scope.tick());
        let mut round = Round { session: &mut session, scope: &draft, writes: &mut writes };
        if !change(&mut round) {
            return Ok(RoundEnd::Declined);
        }
        if state.cancel_requested {
            round.session.handle(Input::Cancel);
        }
        scope.show_inbox(round.session);
        let commands = round.settle(state.session.inbox_read());

        if !has_denied && deny_overdue(scope, &state.session, &session).await? {
            has_denied = true;
            let stored = scope.with_store(|store| store.run_state(&scope.key)).await?;
            state.inbox_len = stored.map_or(state.inbox_len, |stored| stored.inbox_len);
            continue;
        }
        let commit = Arc::new(prepare(scope, state, writer, &session, writes, &commands)?);
        if scope.with_store(|store| store.commit(&commit)).await? {
            // A worker that shares the run reads the state back with its version.
            let is_known =
                |write: &&Write| !(commit.raises_fence && matches!(write, Write::State(_)));
            scope.apply(commit.writes.iter().filter(is_known));
            scope.emit_drafted(draft);
            scope.trace.stopped(&session);
            state.fence += commit.fence_rise();
            state.inbox_len = commit.inbox_read;
            state.session = session;
            return Ok(RoundEnd::Committed { commands, commit });
        }
        match scope.with_store(|store| store.run_state(&scope.key)).await? {
            Some(stored) if stored.fence == state.fence && stored.inbox_len > commit.inbox_read => {
                state.inbox_len = stored.inbox_len;
            }
            _ => return Ok(RoundEnd::Conflict),
        }
    }
}

/// Says whether it denied any. A person's decision that is in the inbox first still holds.
///
/// An item that is not `stored` yet waits for the next round. Another round might read its denial
/// without knowing the item, and drop it.
async fn deny_overdue(
    scope: &Scope,
    stored: &Session,
    draft: &Session,
) -> Result<bool, StoreError> {
    let overdue = draft.overdue_items();
    let overdue = overdue.filter(|item| stored.items().any(|it| it.id == item.id));
    let denials: Vec<_> = overdue.map(InboxEntry::overdue).collect();
    for denial in &denials {
        scope.with_store(|store| store.enqueue(&scope.key, &draft.plan().thread, denial)).await?;
    }
    Ok(!denials.is_empty())
}

fn prepare(
    scope: &Scope,
    state: &RunState,
    writer: Writer<'_>,
    session: &Session,
    writes: Vec<Write>,
    commands: &[Command],
) -> Result<Commit, StoreError> {
    let (fence, raises_fence) = match writer {
        Writer::Sole(fence) => (fence.clone(), false),
        Writer::Shared => (Fence { run: scope.key.clone(), value: state.fence }, true),
    };
    let ids = (&scope.key.id, scope.parent.as_ref(), &scope.root);
    Ok(Commit {
        raises_fence,
        may_sync_later: matches!(commands, [Command::Start(start)] if has_no_effect(scope, start)),
        ..Commit::new(ids, fence, session, writes, scope.now())?
    })
}

/// Whether a power cut can take back the commit before a step, which is then simply taken again.
fn has_no_effect(scope: &Scope, start: &Start) -> bool {
    let agent = start.handed_to.as_ref().unwrap_or(&scope.run.agent);
    match start.step {
        Step::Flow => true,
        // A hook may tell the world of what the request holds.
        Step::Model { .. } => scope.registry.agent(agent).is_ok_and(|it| it.hooks.is_empty()),
        _ => false,
    }
}
