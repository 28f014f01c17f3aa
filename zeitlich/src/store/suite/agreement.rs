//! The same random operations get the same answers from SQLite and from each other store.

use std::time::SystemTime;

use fastrand::Rng;
use serde_json::json;

use super::records::{self, roots};
use super::{Run, Subject};
use crate::store::{Commit, RunQuery, ThreadRecord, ThreadSource, Write};
use crate::types::RunId;

mod agrees_with_sqlite {
    use super::Subject;

    on_every_server!(agrees_with_sqlite);
}

const THREADS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const STEPS: usize = 150;

async fn agrees_with_sqlite(other: Subject) {
    let sqlite = Subject::sqlite().await;
    for seed in 0..3 {
        let namespace = format!("{}-{seed}", other.namespace);
        let [mut expected, mut actual] = [&sqlite, &other].map(|subject| Player {
            it: subject.within(&namespace),
            random: Rng::with_seed(seed),
            runs: Vec::new(),
        });
        for step in 0..STEPS {
            assert_eq!(actual.act(step).await, expected.act(step).await, "{seed}: {step}");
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
        match (self.random.u8(..16), idle) {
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
        let (place, claim) = match idle {
            None => ((id, 0), ThreadSource::New { owner: parent.map(|run| run.thread().into()) }),
            Some(it) if self.random.bool() => {
                ((id, it.length), ThreadSource::Existing { version: it.version })
            }
            Some(it) => {
                let claim = records::fork(id, it.version, self.random.bool());
                ((copy, self.random.u32(..=it.length)), claim)
            }
        };
        let run = self.it.try_start((&step.to_string(), parent), place, claim).await.unwrap();
        run.map(|run| self.runs.push(run)).is_some()
    }

    async fn commit(&mut self, step: usize) -> bool {
        let (random, text) = (&mut self.random, step.to_string());
        let at = random.usize(..self.runs.len());
        let run = &mut self.runs[at];
        let mut writes = run.append(&[&*text, "more"][..random.usize(..=2)]);
        let ends = random.u8(..3) == 0;
        writes.extend(random.bool().then(|| Write::State(json!(step).into())));
        writes.extend(random.bool().then_some(Write::ForgetPrompt));
        let data = (random.u8(..4) > 0).then_some(&*text);
        writes.extend(random.bool().then(|| records::checkpoint(run.position(), data)));
        writes.extend(ends.then(records::end));
        if random.u8(..8) == 0 {
            self.it.store.request_cancel(&run.record.key).await.unwrap();
        }
        let (fence, raises_fence) = (run.record.fence(), random.bool());
        let commit = Commit { raises_fence, ..records::commit(&run.record, &fence, writes) };
        let done = self.it.store.commit(&commit.into()).await.unwrap();
        run.record.fence += i64::from(done && raises_fence);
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
}
