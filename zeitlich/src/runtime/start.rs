//! Starting, resuming and cancelling runs.

use std::any::TypeId;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::request::History;
use super::{Outcome, RunFilter, RunHandle, RunRequest, RunStatus, Runtime};
use crate::agent::rules::Start;
use crate::agent::{Agent, Shutdown};
use crate::engine::Rest;
use crate::registry::Registered;
use crate::sandbox::SandboxOptions;
use crate::session::origin::{self, Past};
use crate::session::{BaseSnapshot, SandboxPlan};
use crate::step::Events;
use crate::step::opening::{self, ForkEnd, Opening, ThreadChoice};
use crate::store::{NewRun, RunRecord};
use crate::{Error, RunContext, RunId, ThreadId, id};

impl Runtime {
    /// Runs an agent until it ends or stalls.
    ///
    /// # Errors
    ///
    /// If the run cannot start, and then nothing was changed; or if the store fails, and then the
    /// run can be resumed. How a run itself went is in the [`Outcome`].
    pub async fn run<A: Agent>(
        &self,
        request: impl Into<RunRequest>,
    ) -> Result<Outcome<A::Output>, Error> {
        let (_, _, rest) = self.launch(self.declared::<A>()?, request.into(), None).await?;
        self.outcome(rest.await?, true).await
    }

    /// Starts a run, and returns once it is stored.
    ///
    /// # Errors
    ///
    /// If the run cannot start. Nothing was changed then.
    pub async fn start<A: Agent>(
        &self,
        request: impl Into<RunRequest>,
    ) -> Result<RunHandle<A::Output>, Error> {
        self.start_with_handle(self.declared::<A>()?, request.into(), true).await
    }

    /// [`start`](Self::start), for an agent that is chosen at run time by its stored name.
    pub async fn start_named(
        &self,
        agent: &str,
        request: impl Into<RunRequest>,
    ) -> Result<RunHandle, Error> {
        let names = self.registry.top_level_names();
        let found = self.registry.agents.get(agent).filter(|_| names.contains(&agent));
        let found = found.ok_or_else(|| {
            Error::Request(format!("there is no agent `{agent}`; they are: {}", names.join(", ")))
        })?;
        self.start_with_handle(found, request.into(), false).await
    }

    /// Goes on with a run that was interrupted or has stalled. One that has ended gives its outcome.
    ///
    /// # Errors
    ///
    /// [`Error::RunActive`] if it is being worked on. [`Error::Setup`] if this runtime lacks its
    /// agent, its model or its provider; the run stays as it is.
    pub async fn resume(&self, run: impl Into<RunId>) -> Result<RunHandle, Error> {
        let run = self.root(&run.into()).await?;
        if !run.session.has_ended() && self.engine.is_driven(&run) {
            return Err(Error::RunActive(run.key.id));
        }
        let (sender, events) = mpsc::unbounded_channel();
        let (id, thread, rest) = self.rejoin(run, Some(sender))?;
        Ok(RunHandle::new(self.clone(), id, thread, rest, events, false))
    }

    /// Resumes every interrupted or stalled run of this runtime's agents, oldest first.
    ///
    /// Call it when the program starts. The runs go on whether or not their handles are kept.
    pub async fn resume_all(&self) -> Result<Vec<RunHandle>, Error> {
        let mut handles = Vec::new();
        for run in self.runs(RunFilter::new().open().limit(u32::MAX)).await?.into_iter().rev() {
            if run.status != RunStatus::Running && self.registry.agent(&run.agent).is_ok() {
                match self.resume(run.run_id).await {
                    Err(Error::RunActive(_)) => {}
                    resumed => handles.push(resumed?),
                }
            }
        }
        Ok(handles)
    }

    /// Cancels a run, in whichever process it is working, and waits until it has cleaned up.
    ///
    /// A run that was already ending keeps its exit.
    pub async fn cancel(&self, run: impl Into<RunId>) -> Result<Outcome, Error> {
        let run = self.root(&run.into()).await?;
        self.engine.request_cancel(&run.key).await?;
        self.outcome(Arc::clone(&self.engine).resume(run.key, None).await?, false).await
    }

    fn declared<A: Agent>(&self) -> Result<&Registered, Error> {
        let found = self.registry.agents.get(A::OUTLINE.name);
        found.filter(|it| it.definition.declared_as == TypeId::of::<A>()).ok_or_else(|| {
            let label = A::OUTLINE.label;
            Error::Setup(format!("`{label}` is not registered; add it with `.agent::<{label}>()`"))
        })
    }

    async fn root(&self, id: &RunId) -> Result<RunRecord, Error> {
        let run = self.record(id).await?;
        if run.parent.is_some() {
            let root = &run.lease.root.id;
            return Err(Error::Request(format!(
                "`{id}` is a subagent's run; name its root, `{root}`"
            )));
        }
        Ok(run)
    }

    async fn start_with_handle<T>(
        &self,
        agent: &Registered,
        request: RunRequest,
        typed: bool,
    ) -> Result<RunHandle<T>, Error> {
        let (sender, events) = mpsc::unbounded_channel();
        let (id, thread, rest) = self.launch(agent, request, Some(sender)).await?;
        Ok(RunHandle::new(self.clone(), id, thread, rest, events, typed))
    }

    fn rejoin(&self, run: RunRecord, events: Events) -> Result<(RunId, ThreadId, Rest), Error> {
        if !(run.session.has_ended() || run.cancel_requested) {
            self.registry.check_models(&run.session.plan().agent)?;
        }
        let (id, thread) = (run.key.id.clone(), run.thread().id);
        Ok((id, thread, Arc::clone(&self.engine).resume(run.key, events)))
    }

    /// The loop goes round again when another start got to the id or the thread first.
    async fn launch(
        &self,
        agent: &Registered,
        request: RunRequest,
        events: Events,
    ) -> Result<(RunId, ThreadId, Rest), Error> {
        let (request, name) = (request.checked()?, agent.definition.outline.name);
        loop {
            // Planning comes first, since a run that takes the id meanwhile also takes the thread.
            let planned = self.plan(agent, &request).await;
            if let Some(id) = &request.id
                && self.store.run(&self.key(id.clone())).await?.is_some()
            {
                let run = self.root(id).await?;
                let owner = &run.session.plan().agent;
                if owner != name {
                    let problem = format!("the run `{id}` is one of `{owner}`; choose another id");
                    return Err(Error::Request(problem));
                }
                return self.rejoin(run, events);
            }
            let run = planned?;
            let (id, thread) = (run.record.key.id.clone(), run.record.thread().id);
            if let Some(rest) = Arc::clone(&self.engine).start(run, events.clone()).await? {
                return Ok((id, thread, rest));
            }
        }
    }

    async fn plan(&self, agent: &Registered, request: &RunRequest) -> Result<NewRun, Error> {
        let name = agent.definition.outline.name;
        self.registry.check_models(name)?;
        let run_id = request.id.clone().unwrap_or_else(|| id::random().into());
        let thread_id = request.thread_id.clone().unwrap_or_else(|| id::random().into());
        let (key, choice) = (self.key(thread_id.clone()), self.choice(&request.history).await?);
        let thread = opening::find_thread(self.store.as_ref(), &key, &choice, None).await?;
        let opening = Opening {
            key: self.key(run_id.clone()),
            agent,
            context: RunContext {
                run_id,
                thread_id,
                agent: name.to_owned(),
                metadata: request.metadata.clone(),
                context: request.context.clone().unwrap_or_default(),
            },
            prompt: request.prompt.clone(),
            max_turns: request.max_turns,
            sandbox: self
                .sandbox_plan(agent, request, thread.past.as_ref())
                .map_err(Error::Request)?,
            sandbox_options: request.sandbox_options.clone(),
            parent: None,
        };
        Ok(opening.on(thread, &self.registry))
    }

    async fn choice(&self, history: &History) -> Result<ThreadChoice, Error> {
        Ok(match history {
            History::None => ThreadChoice::New,
            History::Own => ThreadChoice::Continue,
            History::OwnIfAny => ThreadChoice::ContinueOrNew,
            History::OfThread { source, length } => {
                ThreadChoice::Fork { source: source.clone(), end: ForkEnd::Length(*length) }
            }
            History::OfRun { source, turn } => {
                let run = self.record(source).await?;
                let (session, turn) = (&run.session, *turn);
                if turn > session.turns() {
                    return Err(Error::Request(format!(
                        "the run `{source}` has no turn {turn}; choose one from 0 to {}",
                        session.turns()
                    )));
                }
                let (first, end) = (session.plan().first_position, session.position());
                ThreadChoice::Fork {
                    source: run.thread().id,
                    end: ForkEnd::Turn { first, end, turn },
                }
            }
        })
    }

    fn sandbox_plan(
        &self,
        agent: &Registered,
        request: &RunRequest,
        past: Option<&Past>,
    ) -> Result<Option<SandboxPlan>, String> {
        let (label, named) = (agent.definition.outline.label, agent.definition.outline.provider());
        let provider = named.and_then(|named| self.registry.providers.get(named.info.id));
        let (Some(lifecycle), Some(provider)) = (agent.lifecycle, provider) else {
            let has_options = request.sandbox_options != SandboxOptions::new();
            if has_options || request.given.is_some() || request.base_snapshot {
                return Err(format!("`{label}` has no sandbox, so the request cannot set one up"));
            }
            return Ok(None);
        };
        let Start::Agent(mode) = lifecycle.start else { return Ok(None) };
        if request.base_snapshot && lifecycle.if_created != Shutdown::Snapshot {
            return Err(format!(
                "a base snapshot needs `shutdown: snapshot`, which `{label}` lacks"
            ));
        }
        provider.manager.check(&request.sandbox_options).map_err(|error| error.to_string())?;
        let origins =
            origin::for_agent(mode, lifecycle, provider.offer(), request.given.clone(), past)?;
        let base_snapshot =
            if request.base_snapshot { BaseSnapshot::Requested } else { BaseSnapshot::No };
        Ok(Some(SandboxPlan { provider: provider.reference(), lifecycle, origins, base_snapshot }))
    }
}
