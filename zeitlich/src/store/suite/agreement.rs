//! The same random operations get the same answers from SQLite and from each other store.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use serde_json::json;

use super::records::{self, roots};
use super::{Run, Subject};
use crate::agent::Spent;
use crate::store::{Commit, Intent, Parked, RunQuery, ThreadRecord, ThreadSource, Write};
use crate::types::Day;
use crate::types::RunId;
use crate::types::inbox::InboxEntry;

mod agrees_with_sqlite {
    use super::Subject;

    on_every_server!(agrees_with_sqlite);
}

const THREADS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const SANDBOXES: [&str; 4] = ["s", "t", "u", "v"];
const SEEDS: u64 = 5;
const STEPS: usize = 150;

async fn agrees_with_sqlite(other: Subject) {
    let sqlite = Subject::sqlite().await;
    for seed in 0..SEEDS {
        let namespace = format!("{}-{seed}", other.namespace);
        let [mut expected, mut actual] = [&sqlite, &other].map(|subject| Player {
            it: subject.within(&namespace),
            random: Rng::with_seed(seed),
            runs: Vec::new(),
        });
        for step in 0..STEPS {
            assert_eq!(actual.act(step).await, expected.act(step).await, "{seed}: {step}");
            assert_eq!(actual.look_at_run().await, expected.look_at_run().await, "{seed}: {step}");
            assert_eq!(actual.look().await, expected.look().await, "{seed}: {step}");
        }
    }
}

struct Player {
    it: Subject,
    random: Rng,
    /// Those that are open, and some that no longer are.
    runs: Vec<Run>,
}

impl Player {
    fn thread(&mut self) -> &'static str {
        THREADS[self.random.usize(..THREADS.len())]
    }

    async fn act(&mut self, step: usize) -> String {
        let id = self.thread();
        let (key, found) = (self.it.key(id), self.it.find(id).await);
        let idle = found.filter(|it| it.writer.is_none());
        let stale = u64::from(self.random.u8(..8) == 0);
        let idle = idle.map(|it| ThreadRecord { version: it.version - stale, ..it });
        let store = &self.it.store;
        match (self.random.u8(..20), idle) {
            (0, _) => format!("import {}", self.it.import(id, &["x", "y"]).await),
            (1, Some(it)) => {
                format!("cut {:?}", store.truncate(&key, it.version, self.random.u32(..5)).await)
            }
            (2 | 3, Some(it)) => {
                format!("delete {:?}", self.it.try_delete(&key, it.version).await)
            }
            (9, _) => format!("prune {:?}", self.prune().await),
            (4, _) => format!("sweep {:?}", self.it.sweep().await),
            (5..=8, idle) => format!("start {}", self.start(step, id, idle).await),
            _ if self.runs.is_empty() => String::new(),
            (10 | 11, _) => {
                let run = &self.runs[self.random.usize(..self.runs.len())];
                format!("enqueue {:?}", run.enqueue(&self.random.u8(..6).to_string()).await)
            }
            _ => format!("commit {}", self.commit(step).await),
        }
    }

    /// Deletes the older half of the roots that have ended.
    async fn prune(&self) -> Vec<RunId> {
        let (Subject { store, namespace, .. }, now) = (&self.it, SystemTime::now());
        let mut ended = store.ended_runs(namespace, now).await.unwrap();
        ended.truncate(ended.len() / 2);
        store.delete_runs(namespace, &ended, now).await.unwrap();
        ended
    }

    async fn start(&mut self, step: usize, id: &str, idle: Option<ThreadRecord>) -> bool {
        let copy = self.thread();
        let parent = self.runs.get(self.random.usize(..=self.runs.len()));
        // Only a thread that exists can come to own another.
        let writer = match parent {
            Some(run) => self.it.find(run.thread()).await.and_then(|thread| thread.writer),
            None => None,
        };
        let parent = parent.filter(|run| writer.as_ref() == Some(&run.record.key.id));
        let (place, origin) = match idle {
            None => ((id, 0), ThreadSource::New { owner: parent.map(|run| run.thread().into()) }),
            Some(it) if self.random.bool() => {
                ((id, it.length), ThreadSource::Existing { version: it.version })
            }
            Some(it) => {
                let origin =
                    records::fork(id, it.version, self.random.bool().then(Default::default));
                ((copy, self.random.u32(..=it.length)), origin)
            }
        };
        let run = self.it.try_start((&step.to_string(), parent), place, origin).await.unwrap();
        run.map(|run| self.runs.push(run)).is_some()
    }

    async fn commit(&mut self, step: usize) -> bool {
        let random = &mut self.random;
        let at = random.usize(..self.runs.len());
        let run = &mut self.runs[at];
        let mut writes = random_writes(run, step, random);
        let ends = random.u8(..3) == 0;
        if ends {
            writes.push(records::end());
        } else if run.record.parent.is_none() && random.u8(..3) == 0 {
            let how = if random.bool() { Parked::Stalled } else { Parked::WaitingForInput };
            run.park(how, random.bool().then(|| random_time(random)));
        }
        if random.u8(..6) > 0 {
            run.read_inbox().await;
        }
        if random.u8(..8) == 0 {
            self.it.store.request_cancel(&run.record.key).await.unwrap();
        }
        let (fence, raises_fence) = (run.record.fence(), random.bool());
        // The id decides how far the fence rises, which has to be the same in both stores.
        let id = random.i64(..);
        let commit =
            Arc::new(Commit { id, raises_fence, ..records::commit(&run.record, &fence, writes) });
        let done = self.it.store.commit(&commit).await.unwrap();
        if random.u8(..3) == 0 {
            assert_eq!(self.it.store.commit(&commit).await.unwrap(), done, "a repeat");
        }
        run.record.fence += if done { commit.fence_rise() } else { 0 };
        if ends {
            self.it.archive(run.thread()).await.unwrap();
        }
        if !done || (ends && random.u8(..4) > 0) {
            self.runs.remove(at);
        }
        done
    }

    /// Versions are each store's own, and a length counts only while no run has the thread.
    async fn look(&mut self) -> String {
        let (id, Self { it, random, .. }) = (self.thread(), self);
        let thread = it.find(id).await.map(|it| {
            let length = if it.writer.is_some() { 0 } else { it.length };
            ThreadRecord { version: 0, length, ..it }
        });
        let range = random.u32(..3)..[4, u32::MAX][random.usize(..2)];
        let messages = it.store.messages(&it.key(id), range).await.unwrap();
        let checkpoint = it.checkpoint(id, random.u32(..6)).await;
        let threads = it.threads(["", id][random.usize(..2)], random.u32(..6)).await;

        let recent = it.runs(RunQuery { limit: 8, ..roots() }).await;
        let run = random.choice(&recent).map_or("none", String::as_str);
        let query = RunQuery {
            parent: (random.u8(..3) == 0).then(|| run.into()),
            thread: (random.u8(..3) == 0).then(|| id.into()),
            only_open: random.bool(),
            before: random.choice(&recent).filter(|_| random.bool()).map(Into::into),
            limit: random.u32(..5),
        };
        let runs = it.store.runs(&it.namespace, query).await.unwrap();
        let taken = it.checkpoints_by(run).await;
        format!(
            "{thread:?}\n{messages:?}\n{checkpoint:?}\n{threads:?}\n{recent:?}\n{runs:?}\n{taken:?}"
        )
    }

    /// What belongs to one run, which may have ended or been deleted, and to the namespace.
    async fn look_at_run(&mut self) -> String {
        let (thread, Self { it, random, runs }) = (self.thread(), self);
        let recent = it.runs(RunQuery { limit: 4, ..roots() }).await;
        let held = runs.iter().map(|run| run.record.key.id.as_str());
        let ids = Vec::from_iter(held.chain(recent.iter().map(String::as_str)));
        let (key, now) = (it.key(random.choice(ids).unwrap_or("none")), random_time(random));

        let store = &it.store;
        let need = store.run(&key).await.unwrap().map(|run| run.need(now));
        let inbox = store.inbox(&key, random.u32(..2)).await.unwrap();
        let entry = InboxEntry::message_key(&random.u8(..6).to_string());
        let recipient = store.recipient(&it.key(thread), &entry).await.unwrap();
        let journal = store.journal(&key, random.u32(..3), random.u32(..5)).await.unwrap();
        let mut bills = store.spending(&key.namespace, Day::FIRST..=Day::LAST).await.unwrap();
        bills.sort_by_key(|it| (it.day, it.model.clone()));
        let spent = (store.spent(&key).await.unwrap(), bills);
        let kept = it.kept().await;
        // A store may list those that only wait, too.
        let mut resumable = store.resumable(&it.namespace, now).await.unwrap();
        resumable.retain(|run| run.need(now).goes_on(Intent::Resume));
        let resumable = Vec::from_iter(resumable.iter().map(|run| &run.key.id));
        format!(
            "{need:?}\n{inbox:?}\n{recipient:?}\n{journal:?}\n{spent:?}\n{kept:?}\n{resumable:?}"
        )
    }
}

fn random_time(random: &mut Rng) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(random.u64(1..5))
}

/// Any writes but the end. The run gets a new session that goes with them.
fn random_writes(run: &mut Run, step: usize, random: &mut Rng) -> Vec<Write> {
    let (mut writes, text) = (Vec::new(), step.to_string());
    if random.u8(..5) == 0 {
        let length = random.u32(..=run.position());
        run.record.session = records::session(run.thread(), length);
        writes.push(Write::Truncate(length));
    }
    writes.extend(run.append(&[&*text, "more"][..random.usize(..=2)]));
    let budget = if random.bool() { &run.record.root } else { &run.record.key.id };
    let [kept, unkept] = [(); 2].map(|()| SANDBOXES[random.usize(..SANDBOXES.len())]);
    let others = [
        Write::State(json!(step).into()),
        Write::ForgetPrompt,
        records::checkpoint(run.position(), (random.u8(..4) > 0).then_some(&*text)),
        Write::Journal(records::entry(step.try_into().unwrap())),
        Write::Spend(
            budget.clone(),
            Spent { tokens: random.u64(..9), millis: random.u64(..9), nano_usd: random.u64(..9) },
        ),
        Write::Bill(
            format!("a:{}", random.u8(..2)),
            crate::Usage::of_counts([0; 8].map(|_| random.u64(1..9))),
        ),
        records::keep(kept, &text),
        Write::Unkeep(records::kept_id(unkept)),
    ];
    writes.extend(others.into_iter().filter(|_| random.bool()));
    writes
}
