//! Deleting the workflows of runs that are about to be deleted.
//!
//! The workflows go first, since only the store knows which they are. So a delete that is cut short
//! can be repeated.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use temporalio_client::NamespacedClient;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::Request;
use temporalio_common::protos::temporal::api::workflowservice::v1::DeleteWorkflowExecutionRequest;

use super::client::TemporalClient;
use super::executions::Execution;
use crate::engine::Deletion;
use crate::error::Error;
use crate::store::{Key, RunQuery, RunRecord, ThreadRefs};
use crate::types::{RunId, ThreadId};

/// How many runs' workflows are looked up and deleted side by side.
const AT_ONCE: usize = 20;

impl TemporalClient {
    pub(super) async fn delete(
        &self,
        namespace: &Arc<str>,
        what: Deletion<'_>,
    ) -> Result<(), Error> {
        let mut runs = Vec::new();
        match what {
            Deletion::Runs(ids) => {
                for id in ids {
                    runs.extend(self.store.run(&Key::new(namespace, id.clone())).await?);
                }
            }
            Deletion::Threads(threads) => runs = self.runs_on(namespace, threads).await?,
        }
        runs.retain(|run| run.session.has_ended());
        for some in self.with_descendants(namespace, runs).await?.chunks(AT_ONCE) {
            self.delete_workflows(namespace, some).await?;
        }
        Ok(())
    }

    /// The topmost runs on these threads. A subagent's are found from the threads that hold its own.
    async fn runs_on(
        &self,
        namespace: &Arc<str>,
        threads: &[ThreadRefs],
    ) -> Result<Vec<RunRecord>, Error> {
        let ids = BTreeSet::from_iter(threads.iter().map(|thread| thread.id.clone()));
        let (mut unread, mut known, mut runs) = (threads.to_vec(), ids.clone(), Vec::new());
        while let Some(thread) = unread.pop() {
            let roots = self.store.runs(namespace, all(None, Some(thread.id.clone()))).await?;
            if ids.contains(&thread.id) {
                runs.extend(roots);
            } else {
                let below = self.with_descendants(namespace, roots).await?;
                runs.extend(below.into_iter().filter(|run| ids.contains(&run.thread().id)));
            }
            for holder in thread.holders.into_iter().filter(|id| known.insert(id.clone())) {
                unread.extend(self.store.refs(&Key::new(namespace, holder)).await?);
            }
        }
        Ok(runs)
    }

    async fn with_descendants(
        &self,
        namespace: &str,
        mut runs: Vec<RunRecord>,
    ) -> Result<Vec<RunRecord>, Error> {
        let mut next = 0;
        while let Some(parent) = runs.get(next).map(|run| run.key.id.clone()) {
            runs.extend(self.store.runs(namespace, all(Some(parent), None)).await?);
            next += 1;
        }
        Ok(runs)
    }

    async fn delete_workflows(&self, namespace: &str, runs: &[RunRecord]) -> Result<(), Error> {
        let keys = Vec::from_iter(runs.iter().map(|run| &run.key));
        let listed = self.listed(&keys).await?;
        let found = try_join_all(runs.iter().map(|run| self.executions(run, &listed))).await?;
        let ids = Vec::from_iter(found.iter().flatten().map(|it| it.id.clone()));
        if !ids.is_empty() {
            self.store.note_deleted(namespace, &ids).await?;
        }
        try_join_all(found.iter().map(|all| self.delete_oldest_first(all))).await.map(drop)
    }

    /// Newest first. The newest are followed one by one, since the list may not have them yet.
    async fn executions(
        &self,
        run: &RunRecord,
        listed: &[Execution],
    ) -> Result<Vec<Execution>, Error> {
        let latest = self.latest(&run.key).await?.map(|latest| latest.execution);
        let (mut all, mut next) = (Vec::new(), latest.filter(|it| self.is_of(run, it)));
        while let Some(execution) = next {
            next = self.previous(&execution).await?;
            all.push(execution);
        }
        for execution in listed.iter().filter(|it| self.is_of(run, it)) {
            if all.iter().all(|known| known.id != execution.id) {
                all.push(execution.clone());
            }
        }
        Ok(all)
    }

    async fn delete_oldest_first(&self, executions: &[Execution]) -> Result<(), Error> {
        for execution in executions.iter().rev() {
            let request = DeleteWorkflowExecutionRequest {
                namespace: self.client.namespace(),
                workflow_execution: execution.reference(),
            };
            let answer = self.client.clone().delete_workflow_execution(Request::new(request)).await;
            self.if_found(answer)?;
        }
        Ok(())
    }
}

fn all(parent: Option<RunId>, thread: Option<ThreadId>) -> RunQuery {
    RunQuery { thread, only_open: false, ..RunQuery::open(parent) }
}
