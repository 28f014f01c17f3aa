use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::run_context::ContextType;
use super::state_type::StateType;
use super::wait::Resumed;
use super::{AgentState, StateCell, ToolError};
use crate::sandbox::Sandbox;
use crate::types::RunContext;
use crate::types::seen::Sight;
use crate::types::thread_state::{ThreadState, ToolState};
use crate::util::sync::lock;

/// The values registered on a runtime, by type.
#[derive(Clone, Default)]
pub(crate) struct Resources(HashMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl Resources {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Arc::new(value));
    }

    pub(crate) fn contains(&self, id: TypeId) -> bool {
        self.0.contains_key(&id)
    }
}

/// One call of a tool or a hook: its ids, its cancellation and its progress.
#[derive(Clone)]
pub struct CallContext {
    pub(crate) run: Arc<RunContext>,

    pub(crate) call_id: String,
    pub(crate) key: String,
    pub(crate) sandbox: Option<Sandbox>,
    /// What the thread has seen of the sandbox's files, in a call of a tool.
    pub(crate) sight: Option<Arc<Sight>>,
    /// Set if the tool itself made the call wait.
    #[cfg_attr(not(feature = "mcp"), allow(dead_code))]
    pub(crate) resumed: Option<Box<Resumed>>,
    pub(crate) resources: Arc<Resources>,
    pub(crate) state: Arc<Mutex<StateCell>>,
    pub(crate) cancellation: CancellationToken,
    /// Whether the tool has looked at its cancellation, and so gets time to react.
    pub(crate) watches_cancellation: Arc<AtomicBool>,
    pub(crate) progress: Arc<dyn Fn(String) + Send + Sync>,
}

impl CallContext {
    /// A call that belongs to no run, for testing a tool.
    pub fn detached() -> Self {
        Self {
            run: Arc::new(RunContext::detached()),

            call_id: "detached".to_owned(),
            key: crate::util::random::token(),
            sandbox: None,
            sight: None,
            resumed: None,
            resources: Arc::default(),
            state: Arc::new(Mutex::new(StateCell::detached())),
            cancellation: CancellationToken::new(),
            watches_cancellation: Arc::default(),
            progress: Arc::new(drop),
        }
    }

    /// Gives a [detached](Self::detached) call a sandbox.
    #[must_use]
    pub fn with_sandbox(self, sandbox: Sandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// The run that made the call.
    pub fn run(&self) -> &RunContext {
        &self.run
    }

    /// The run's [namespace](crate::Runtime::namespace), such as its tenant. Empty if it has none.
    pub fn namespace(&self) -> &str {
        self.run.namespace()
    }

    /// The call's id, which is unique in its thread. Empty for a hook that belongs to no call.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// A key that is the same for every attempt at this call and for no other call, anywhere.
    ///
    /// It has at most 64 characters of `a-z`, `0-9` and `-`.
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }

    /// Waits until the call is cancelled or has timed out.
    ///
    /// The tool's future is dropped then: at once, or two seconds later if the tool has used this
    /// or [`is_cancelled`](Self::is_cancelled).
    pub async fn cancelled(&self) {
        self.watches_cancellation.store(true, Ordering::Relaxed);
        self.cancellation.cancelled().await;
    }

    /// Whether the call is cancelled or has timed out.
    pub fn is_cancelled(&self) -> bool {
        self.watches_cancellation.store(true, Ordering::Relaxed);
        self.cancellation.is_cancelled()
    }

    /// Tells whoever follows the run how the call is getting on. The model does not see it.
    pub fn progress(&self, message: impl Into<String>) {
        (self.progress)(message.into());
    }

    /// The agent's state, or its default on a thread that has none yet.
    ///
    /// # Errors
    ///
    /// If the stored state is not a `T`.
    pub fn state<T: AgentState>(&self) -> Result<T, ToolError> {
        lock(&self.state).read(&StateType::of::<T>())
    }

    /// Changes the agent's state, in a hook that may, or in a tool that declares [`Needs::state`] with
    /// [`Access::Write`](super::Access::Write). A tool's change is stored if its call succeeds.
    ///
    /// # Errors
    ///
    /// If the state cannot be changed here, `T` is not the agent's `state`, or JSON would not give
    /// `state` back. No model reads such an error: passed on with `?`, it stops the run.
    ///
    /// [`Needs::state`]: super::Needs::state
    pub fn set_state<T: AgentState>(&self, state: &T) -> Result<(), ToolError> {
        lock(&self.state).write(&StateType::of::<T>(), state)
    }

    pub(super) fn typed_context<T: 'static>(&self, asked: &ContextType) -> Result<T, ToolError> {
        let context = (asked.parse)(&self.run.context)
            .and_then(|it| it.downcast().map_err(|_| "it is another type".to_owned()));
        context.map(|it| *it).map_err(|why| {
            ToolError::defect(format_args!(
                "the run's context is not a `{}` ({why})",
                (asked.name)()
            ))
        })
    }

    pub(super) fn resource<T: Send + Sync + 'static>(&self) -> Result<Arc<T>, ToolError> {
        let found = self.resources.0.get(&TypeId::of::<T>());
        found.and_then(|value| Arc::clone(value).downcast().ok()).ok_or_else(|| {
            let name = type_name::<T>();
            ToolError::defect(format_args!(
                "no resource of type `{name}` is registered; add one with `.resource(…)`"
            ))
        })
    }

    pub(crate) fn thread_state(&self) -> Arc<ThreadState> {
        Arc::clone(&lock(&self.state).thread)
    }

    pub(crate) fn change(&self, change: impl FnOnce(&mut ToolState)) {
        lock(&self.state).change(change);
    }

    /// Sets whether a change to the state is taken, which it is only while its step will store it.
    pub(crate) fn take_changes(&self, takes_changes: bool) {
        let mut cell = lock(&self.state);
        cell.takes_changes = takes_changes;
        cell.is_lent = false;
    }

    pub(crate) fn check_no_change_is_lost(&self) -> Result<(), ToolError> {
        lock(&self.state).check_no_change_is_lost()
    }
}

impl fmt::Debug for CallContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallContext")
            .field("run_id", self.run.run_id())
            .field("call_id", &self.call_id)
            .finish_non_exhaustive()
    }
}
