//! Trying what is stored against this build, before it is deployed.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::Runtime;
use crate::error::Error;
use crate::execution::fit::{self, Misfit, ProblemKind, StoredCall};
use crate::execution::registry::{Registered, Registry, RunLabels};
use crate::execution::replay::Replay;
use crate::execution::request::{has_context, last_run};
use crate::execution::step::misfit::has_one_call;
use crate::execution::step::subagent::child_key_of;
use crate::session::PlannedCall;
use crate::store::{RunRecord, ThreadKey, ThreadRecord};
use crate::types::message::Message;
use crate::types::thread_state::{ThreadState, ToolState};
use crate::types::{Failure, FailureKind, RunId, StoreErrorKind, ThreadId};

/// How many threads are read at once, which bounds the memory.
const PAGE: u32 = 128;

/// Finds what would not go on in this build. [`Runtime::check`] gives one.
pub struct Check {
    runtime: Runtime,
    /// The first is being read.
    namespaces: VecDeque<String>,
    /// The last thread that was read there.
    after: String,
    found: Findings,
}

/// Why a run or a thread would not go on in this build.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Problem {
    /// The thread's namespace.
    pub namespace: String,
    /// The thread.
    pub thread_id: ThreadId,
    /// Its open run, if it has one. For a subagent's thread this is the root, which is what to resume.
    pub run_id: Option<RunId>,
    /// What is missing, or does not fit.
    pub kind: ProblemKind,
    /// The cause, with the type and the field, and the fix.
    pub message: String,
}

#[derive(Default)]
struct Findings {
    problems: VecDeque<Problem>,
    threads: u64,
    runs: u64,
}

impl Runtime {
    /// Tries every open run and every thread's state against this build, in every namespace.
    ///
    /// It calls no model, tool, hook or provider, and writes nothing. Opening a store may migrate
    /// it, so build this runtime with `Embedded::read_only` or `Temporal::read_only`.
    ///
    /// ```
    /// # async fn gate(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let mut check = runtime.check().await?;
    /// while let Some(problem) = check.next_problem().await? {
    ///     println!("{problem}");
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn check(&self) -> Result<Check, Error> {
        let namespaces = self.store.namespaces().await?.into();
        Ok(Check {
            runtime: self.clone(),
            namespaces,
            after: String::new(),
            found: Findings::default(),
        })
    }

    /// Checks a thread, and those of its subagents.
    async fn check_family(&self, root: ThreadId) -> Result<Findings, Error> {
        let (mut found, mut waiting) = (Findings::default(), vec![(root, None)]);
        while let Some((id, owner)) = waiting.pop() {
            let key = self.key(id);
            let mut run_id = None;
            let checked = async {
                // A fork holds its source's subagents' threads too.
                let thread = self.store.thread(&key).await?.filter(|it| it.owner == owner);
                let Some(thread) = thread else { return Ok(Vec::new()) };
                found.threads += 1;
                let held = self.store.refs(&key).await?.into_iter().flat_map(|refs| refs.holds);
                waiting.extend(held.map(|child| (child, Some(key.id.clone()))));
                run_id.clone_from(&thread.writer);
                let run = match &thread.writer {
                    Some(run) => self.store.run(&self.key(run.clone())).await?,
                    None => None,
                };
                run_id = run.as_ref().map(|run| run.root.clone());
                found.runs += u64::from(run.is_some());
                self.check_thread(&key, &thread, run.as_ref()).await
            };
            let misfits = match checked.await {
                Err(Error::Store(why))
                    if matches!(why.kind(), StoreErrorKind::Corrupt | StoreErrorKind::TooNew) =>
                {
                    vec![Misfit::new(ProblemKind::Unreadable, why)]
                }
                checked => checked?,
            };
            found.problems.extend(misfits.into_iter().map(|Misfit { kind, message }| Problem {
                namespace: self.namespace.to_string(),
                thread_id: key.id.clone(),
                run_id: run_id.clone(),
                kind,
                message,
            }));
        }
        Ok(found)
    }

    async fn check_thread(
        &self,
        key: &ThreadKey,
        thread: &ThreadRecord,
        run: Option<&RunRecord>,
    ) -> Result<Vec<Misfit>, Error> {
        let (registry, state) =
            (self.registry(), ThreadState::read(thread.state.as_ref())?.current);
        let mut misfits = Vec::new();
        match run {
            Some(run) => misfits = self.check_run(run).await?,
            None if thread.owner.is_some() => {
                // Of the threads of calls that have ended, only some can go on.
                let agents = registry.agents.values();
                let going_on = agents.filter(|it| it.definition.outline.thread_goes_on());
                let fits = |it| fit::state(it, &state).and_then(|()| fit::state_name(it, &state));
                return Ok(going_on.filter_map(|agent| fits(agent).err()).collect());
            }
            None if registry.agents.values().any(|it| it.definition.outline.context.is_some()) => {
                if let Some(last) = last_run(self.store.as_ref(), key, has_context).await?
                    && let Ok(agent) = registry.agent(&last.session.plan().agent)
                {
                    misfits.extend(fit::context(agent, &last.input.context.context).err());
                }
            }
            None => {}
        }
        // A missing agent has been named already.
        let lacks_agent = misfits.iter().any(|it| it.kind == ProblemKind::Agent);
        let of_states = check_states(registry, &state).into_iter();
        misfits.extend(of_states.filter(|it| !(lacks_agent && it.kind == ProblemKind::Agent)));
        Ok(misfits)
    }

    async fn check_run(&self, run: &RunRecord) -> Result<Vec<Misfit>, Error> {
        let session = &run.session;
        session.check_version()?;
        let labels = RunLabels::of(run).for_check();
        let (registry, is_whole) = match self.registries.for_work(labels).await {
            Ok(registry) => (registry, true),
            // Without its key, what the configuration would add is unknown.
            Err(Error::Model(_)) => (Arc::clone(self.registries.base()), false),
            Err(why) => return Ok(vec![Misfit::new(ProblemKind::Configuration, why)]),
        };
        let registry = registry.with_tools_of(run);
        let names = [&session.plan().agent, session.agent()].into_iter().chain(session.handed_to());
        let agent = names.map(|name| registry.agent(name)).collect::<Result<Vec<_>, _>>();
        let agent = match agent.and_then(|_| registry.agent(session.agent())) {
            Ok(agent) => agent,
            Err(lack) => return Ok(vec![Misfit::new(ProblemKind::Agent, lack)]),
        };
        let mut misfits = Vec::new();
        if let Some(sandbox) = session.plan().sandbox.as_ref().filter(|_| is_whole) {
            // Until a worker has taken the run, it names only the slot.
            let is_open_slot = sandbox.provider.id.is_empty()
                && registry.providers.contains_key(sandbox.provider.name.as_str());
            let lack = registry.provider(&sandbox.provider).err().filter(|_| !is_open_slot);
            misfits.extend(lack.map(|lack| Misfit::new(ProblemKind::Provider, lack)));
        }
        if run.only_cleans_up() {
            return Ok(misfits);
        }
        let unfit = fit::context(agent, &run.input.context.context).err();
        // The closure that names its model may rely on the context.
        if is_whole && unfit.is_none() {
            let mut context = run.input.context.clone();
            (context.namespace, context.agent) =
                (self.namespace.to_string(), session.agent().to_owned());
            let own = AssertUnwindSafe(|| registry.model(&agent.definition, &context).map(drop));
            let own = catch_unwind(own).unwrap_or_else(|_| {
                Err(Failure::new(FailureKind::Program, "the closure in `model` panics"))
            });
            let lack = own.and_then(|()| registry.check_fixed_models(session.agent())).err();
            misfits.extend(lack.map(|lack| Misfit::new(ProblemKind::Model, lack)));
        }
        misfits.extend(unfit);

        misfits.extend(fit::kind(agent, session.plan().is_workflow).err());
        if session.plan().is_workflow && misfits.is_empty() {
            misfits.extend(check_code(&self.replay(run, agent).await?, agent));
        }
        let mut read: Option<(u32, Message)> = None;
        for (planned, shown) in session.open_calls().filter(|(it, _)| it.adopts.is_none()) {
            let at = planned.call.reply;
            if read.as_ref().is_none_or(|(position, _)| *position != at) {
                read = self.store.messages(&run.thread(), at..at + 1).await?.pop();
            }
            let Some((_, message @ Message::Assistant(reply))) = &read else { continue };
            let Some(call) = reply.calls().nth(planned.call.index as usize) else { continue };
            // A child that has begun has its own thread, and is checked with that.
            if (is_whole || agent.tool(&call.name).is_some())
                && !self.has_child(run, planned).await?
            {
                let stored = StoredCall { call, planned, shown, is_alone: has_one_call(message) };
                misfits.extend(fit::call(agent, &stored).err());
            }
        }
        Ok(misfits)
    }

    async fn has_child(&self, run: &RunRecord, call: &PlannedCall) -> Result<bool, Error> {
        let Some(step) = run.session.subagent_step(call.call) else { return Ok(false) };
        Ok(self.store.run_state(&child_key_of(run, step)).await?.is_some())
    }
}

fn check_code(replay: &Replay, agent: &Registered) -> Vec<Misfit> {
    let new = match replay.new_steps(agent) {
        Ok(new) => new,
        Err(why) => return vec![Misfit::new(ProblemKind::Workflow, why)],
    };
    let lost = replay.left_behind(agent, &new).into_iter().map(|call| {
        let message = format_args!(
            "the step `{0}` has had its effect, and the code no longer reaches it; put it back, or \
             call `flow.retire(\"{0}\")` if that is meant",
            call.id
        );
        Misfit::new(ProblemKind::Workflow, message)
    });
    let open = replay.left_open(agent, &new).into_iter().map(|call| {
        let message = format_args!(
            "the run waits at the step `{0}`, which the code no longer reaches; put it back, or \
             call `flow.retire(\"{0}\")` and deny its item after the deploy",
            call.id
        );
        Misfit::new(ProblemKind::Workflow, message)
    });
    lost.chain(open).collect()
}

fn check_states(registry: &Registry, state: &ToolState) -> Vec<Misfit> {
    let agents = || registry.agents.values();
    let is_unclaimed =
        |name: &&String| !agents().any(|it| it.state.names().any(|own| own == *name));
    let mut misfits = Vec::from_iter(state.states.keys().filter(is_unclaimed).map(|name| {
        let message = format_args!(
            "the thread has a state of `{name}`, which is not registered; list that name in an \
             agent's `former_names`, or remove the state with `Runtime::repair_states`"
        );
        Misfit::new(ProblemKind::Agent, message)
    }));
    misfits.extend(agents().filter_map(|agent| fit::state(agent, state).err()));
    // Agents that share a state have the same to say of it.
    misfits.dedup_by(|one, other| one.message == other.message);
    misfits
}

impl Check {
    /// The next problem, or none once everything has been tried.
    ///
    /// # Errors
    ///
    /// If the store cannot be read. The next call goes on from there.
    pub async fn next_problem(&mut self) -> Result<Option<Problem>, Error> {
        while self.found.problems.is_empty()
            && let Some(namespace) = self.namespaces.front()
        {
            let runtime = self.runtime.any_namespace(namespace);
            let page = runtime.store.threads(namespace, &self.after, PAGE).await?;
            let last = page.last().map(ToString::to_string);
            for found in try_join_all(page.into_iter().map(|id| runtime.check_family(id))).await? {
                self.found.problems.extend(found.problems);
                self.found.threads += found.threads;
                self.found.runs += found.runs;
            }
            if last.is_none() {
                self.namespaces.pop_front();
            }
            self.after = last.unwrap_or_default();
        }
        Ok(self.found.problems.pop_front())
    }

    /// How many threads have been tried so far, with those of subagents.
    pub fn threads(&self) -> u64 {
        self.found.threads
    }

    /// How many open runs have been tried so far, with those of subagents.
    pub fn runs(&self) -> u64 {
        self.found.runs
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(run) = &self.run_id {
            write!(f, "run `{run}`, ")?;
        }
        write!(f, "thread `{}`", self.thread_id)?;
        if !self.namespace.is_empty() {
            write!(f, ", namespace `{}`", self.namespace)?;
        }
        write!(f, ": {}", self.message)
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Check").field("threads", &self.found.threads).finish_non_exhaustive()
    }
}
