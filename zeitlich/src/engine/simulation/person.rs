//! What happens to runs from outside: requests, messages, decisions, cancels and crashes.

use std::task::{Context, Poll, Waker};

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::drive::drive;
use super::model::number;
use super::tree::Tree;
use super::world::{World, tick};
use crate::agent::rules::SandboxSource;
use crate::agent::{Mode, Shutdown};
use crate::error::Error;
use crate::execution::request;
use crate::execution::request::{Planned, RunRequest};
use crate::session::{Input, Step};
use crate::store::Enqueued;
use crate::types::inbox::{Decision, InboxEntry};
use crate::types::message::{Content, Message};
use crate::types::{Exit, PendingItem, PendingKind};

const MOST_MESSAGES: usize = 3;

/// Up to three runs, each of which continues or forks the thread of the one before.
pub(super) async fn converse(tree: &Tree) {
    let (mut last, runs) = (None, tree.shared.world().dice.u32(1..=3));
    for number in 0..runs {
        let (id, request) = tree.shared.world().request(number, last.as_deref());
        let Ok(Planned::New(new)) = plan(tree, &request).await else { continue };
        let run = tree.shared.world().create(*new);
        see_through(tree, run, &request).await;
        last = Some(id);
    }
}

async fn plan(tree: &Tree, request: &RunRequest) -> Result<Planned, Error> {
    let root = &tree.registry.agents["A"];
    request::plan(&tree.registry, &tree.shared, &"".into(), root, request).await
}

async fn see_through(tree: &Tree, run: usize, request: &RunRequest) {
    let (cancel, mut first) = (CancellationToken::new(), None);
    loop {
        let Some(exit) = disturb(tree, run, first.take(), &cancel).await else { continue };
        if exit.has_ended() {
            return tree.shared.world().check_nothing_leaks(run);
        }
        check_is_held(tree, run, request).await;
        let mut world = tree.shared.world();
        let inbox_len = world.runs[run].record.inbox_len;
        if world.one_in(12) {
            cancel.cancel();
        } else if exit == Exit::WaitingForInput {
            while world.decide(run) && world.dice.bool() {}
            let is_unread = inbox_len > world.runs[run].record.session.inbox_read();
            let can_go_on = is_unread || world.runs[run].record.inbox_len > inbox_len;
            world.check(can_go_on, "a run that waits lists something to decide");
        } else if world.one_in(6) {
            world.meet("expiry");
            first = Some(Input::Expired);
        }
    }
}

/// Drives a run while things happen to it. None if the driver died.
async fn disturb(
    tree: &Tree,
    run: usize,
    first: Option<Input>,
    cancel: &CancellationToken,
) -> Option<Exit> {
    let was_cancelled = cancel.is_cancelled();
    let mut driver = drive(tree, run, first, cancel.clone());
    // Each driver gets somewhere, or the run would never end.
    let mut grace = tree.shared.world().dice.u32(..30);
    loop {
        if let Poll::Ready(exit) = driver.poll_unpin(&mut Context::from_waker(Waker::noop())) {
            let rests = exit.as_ref().is_ok_and(|exit| !exit.has_ended());
            tree.shared.world().check(!(was_cancelled && rests), "a cancelled run ends");
            return exit.ok();
        }
        tick().await;
        let mut world = tree.shared.world();
        let odds = world.odds;
        grace = grace.saturating_sub(1);
        if grace == 0 && world.one_in(odds.crash) {
            world.meet("crash");
            return None;
        }
        if world.one_in(odds.cancel) {
            world.trace(format_args!("* cancel"));
            cancel.cancel();
        }
        if world.one_in(odds.message) {
            world.send(run);
        }
        if world.one_in(odds.loss) {
            world.lose_a_sandbox();
        }
        if world.one_in(30) {
            world.decide(run);
        }
    }
}

async fn check_is_held(tree: &Tree, run: usize, request: &RunRequest) {
    let thread = tree.shared.world().runs[run].record.thread().id;
    let second = plan(tree, &RunRequest::new("Me too.").id("second").continue_thread(thread)).await;
    let again = plan(tree, request).await;
    let mut world = tree.shared.world();
    let is_refused = matches!(second, Err(Error::ThreadBusy { .. } | Error::Store(_)));
    world.check(is_refused, "a second run on a thread is refused");
    let is_same = matches!(again, Ok(Planned::Existing(_)) | Err(Error::Store(_)));
    world.check(is_same, "starting an id twice gives the same run");
}

impl World {
    /// The next request, with the id of its thread.
    fn request(&mut self, number: u32, last: Option<&str>) -> (String, RunRequest) {
        self.fuel = self.dice.u32(2..9);
        let (mut thread, mut request) = (format!("T{number}"), RunRequest::new("Go."));
        match last {
            Some(last) if !self.one_in(3) => last.clone_into(&mut thread),
            Some(last) if self.one_in(3) => {
                request = request.fork_thread_at(last, self.dice.u32(1..8)).new_thread(&*thread)
            }
            Some(last) => request = request.fork_thread(last).new_thread(&*thread),
            None => request = request.new_thread(&*thread),
        }
        if last == Some(&thread) {
            request = request.continue_thread(&*thread);
        }
        if let Some(Ok(rule)) = self.shape.nodes[0].outline.rule() {
            match rule.lifecycle.start {
                SandboxSource::Agent(Mode::Inherit) if last.is_none() => {
                    request = request.sandbox(self.lend())
                }
                SandboxSource::Agent(Mode::Fork) if self.one_in(3) => {
                    request = request.sandbox(self.lend())
                }
                _ => {}
            }
            if rule.lifecycle.if_created == Shutdown::Snapshot && self.one_in(3) {
                request = request.base_snapshot();
            }
        }
        self.trace(format_args!("* run R{number} on {thread} after {last:?}"));
        (thread, request.id(format!("R{number}")))
    }

    fn send(&mut self, run: usize) {
        let inbox = &self.runs[run].inbox;
        let sent = inbox.iter().filter(|it| matches!(it, InboxEntry::Message { .. })).count();
        let id = format!("message {run}.{sent}");
        let entry = InboxEntry::Message { content: vec![Content::Text(id.clone())], id };
        if sent < MOST_MESSAGES && self.enqueue(run, entry) == Enqueued::Accepted {
            self.meet("message");
        }
    }

    /// Decides one of the root's items. False if all are decided.
    fn decide(&mut self, run: usize) -> bool {
        let root = &self.runs[run];
        let is_open = |item: &&PendingItem| {
            !root.inbox.iter().any(|it| it.key() == InboxEntry::decision_key(&item.id))
        };
        let open = Vec::from_iter(root.record.session.items().filter(is_open).cloned());
        let Some(item) = self.dice.choice(open) else { return false };
        let decision = match item.kind {
            _ if self.one_in(4) => Decision::Deny(String::new()),
            PendingKind::Approval => Decision::Approve,
            PendingKind::Answer => Decision::Answer("Yes.".to_owned()),
        };
        if let Some(call) = self.call_of(&item) {
            self.calls[call].is_approved |= decision == Decision::Approve;
        }
        self.trace(format_args!("* {decision:?} {}", item.id));
        self.enqueue(run, InboxEntry::Decision { item: item.id, decision });
        true
    }

    /// The call that waits for an item, unless it has been cancelled meanwhile.
    fn call_of(&self, item: &PendingItem) -> Option<usize> {
        let run = &self.runs[self.find_run(&item.run_id)?];
        let step = item.id.rsplit_once('-')?.1.parse::<u64>().ok()? / 2;
        let Step::Tool { call, .. } = run.record.session.step(step)? else { return None };
        let Message::Assistant(reply) = &self.threads[run.thread].messages[&call.reply] else {
            return None;
        };
        Some(number(&reply.calls().nth(call.index as usize)?.id))
    }
}
