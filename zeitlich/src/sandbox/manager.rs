use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::directory::ProviderDirectory;
use super::history::History;
use super::hosting::Host;
use super::{
    DefaultEnv, Fork, JobOwner, Locality, Operations, Pause, ProviderInfo, Restore, Resume,
    Sandbox, SandboxError, SandboxOptions, SandboxProvider, SandboxRequest, SandboxSnapshot,
    Snapshot,
};
use crate::types::{RunContext, SandboxId};
use crate::util::sync::lock;

type Result<T> = std::result::Result<T, SandboxError>;
/// An optional operation. As an `async fn`, calling an undeclared one would give three errors.
type Optional<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;
type BeforeCreate = dyn Fn(RunContext) -> BoxFuture<'static, Result<Setup>> + Send + Sync;
type AfterCreate = dyn Fn(Sandbox, RunContext) -> BoxFuture<'static, Result<()>> + Send + Sync;

/// A provider with default options and hooks.
///
/// Register it on the runtime in place of the bare provider, or call it by hand. It offers only
/// the operations that the provider declares. The variables of its defaults and its hook are given
/// to each command and are never stored, so this is how a secret reaches a sandbox.
pub struct SandboxManager<P> {
    provider: P,
    operations: Operations<P>,
    defaults: SandboxOptions,
    before_create: Option<Box<BeforeCreate>>,
    after_create: Option<Box<AfterCreate>>,
}

/// What a [`before_create`](SandboxManager::before_create) hook decides.
#[derive(Debug)]
#[non_exhaustive]
pub enum Setup {
    /// Create the sandbox with these options. They override the defaults; the caller's override them.
    Create(SandboxOptions),
    /// Run without a sandbox. Tools that need one answer with an error.
    Skip,
}

impl<P: SandboxProvider> SandboxManager<P> {
    /// A manager with no defaults and no hooks.
    pub fn new(provider: P) -> Self {
        Self {
            provider,
            operations: P::operations(),
            defaults: SandboxOptions::new(),
            before_create: None,
            after_create: None,
        }
    }

    /// Sets the options that apply where neither the hook nor the caller says otherwise.
    #[must_use]
    pub fn defaults(self, defaults: SandboxOptions) -> Self {
        Self { defaults, ..self }
    }

    /// Sets the hook that runs before a sandbox is created.
    ///
    /// It is called again for its variables alone when a run first uses a sandbox in a process, and
    /// by [`get`](Self::get), [`fork`](Self::fork) and [`restore`](Self::restore).
    #[must_use]
    pub fn before_create<F>(self, hook: impl Fn(RunContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Setup>> + Send + 'static,
    {
        Self { before_create: Some(Box::new(move |run| Box::pin(hook(run)))), ..self }
    }

    /// Sets the hook that prepares a created sandbox, after its initial files are written.
    ///
    /// If it fails, the sandbox is destroyed. After a crash it may run again on the same sandbox.
    #[must_use]
    pub fn after_create<F>(
        self,
        hook: impl Fn(Sandbox, RunContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self { after_create: Some(Box::new(move |it, run| Box::pin(hook(it, run)))), ..self }
    }

    /// The provider.
    pub fn provider(&self) -> &P {
        &self.provider
    }

    /// Creates and prepares a sandbox, unless the hook skips it. The hooks see a
    /// [detached](RunContext::detached) run.
    pub async fn create(&self, options: SandboxOptions) -> Result<Option<Sandbox>> {
        let run = RunContext::detached();
        let Some(request) = self.plan_creation(SandboxRequest::new(options), &run).await? else {
            return Ok(None);
        };
        let (error, made) = match self.provider.create(&request).await {
            Ok(sandbox) => match self.prepare(&sandbox, &request, &run).await {
                Ok(()) => return Ok(Some(sandbox.with_default_env(&request.default_env))),
                Err(error) => (error, Some(sandbox.id().clone())),
            },
            Err(error) => (error, self.made_for(&request).await.ok().flatten()),
        };
        if let Some(id) = made
            && let Err(leak) = self.provider.destroy(&id).await
        {
            let message = format!("{error}; `{id}` is left, since {leak}");
            return Err(SandboxError::new(error.kind(), message).with_source(error));
        }
        Err(error)
    }

    /// See [`SandboxProvider::get`].
    pub async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        self.by_hand(self.provider.get(id)).await
    }

    /// See [`SandboxProvider::destroy`].
    pub async fn destroy(&self, id: &SandboxId) -> Result<()> {
        self.provider.destroy(id).await
    }

    /// See [`SandboxProvider::keep_alive`]. A run calls it by itself.
    pub async fn keep_alive(&self, id: &SandboxId) -> Result<Option<Duration>> {
        self.provider.keep_alive(id).await
    }

    /// See [`Pause::pause`].
    pub fn pause<'a>(
        &'a self,
        id: &'a SandboxId,
        time_to_live: Option<Duration>,
    ) -> Optional<'a, ()>
    where
        P: Pause,
    {
        Box::pin(self.provider.pause(id, time_to_live))
    }

    /// See [`Resume::resume`].
    pub fn resume<'a>(&'a self, id: &'a SandboxId) -> Optional<'a, ()>
    where
        P: Resume,
    {
        Box::pin(self.provider.resume(id))
    }

    /// See [`Snapshot::snapshot`].
    pub fn snapshot<'a>(
        &'a self,
        id: &'a SandboxId,
        options: SandboxOptions,
    ) -> Optional<'a, SandboxSnapshot>
    where
        P: Snapshot,
    {
        AnyManager::snapshot(self, id, SandboxRequest::new(options))
    }

    /// See [`Snapshot::delete_snapshot`].
    pub fn delete_snapshot<'a>(&'a self, snapshot: &'a SandboxSnapshot) -> Optional<'a, ()>
    where
        P: Snapshot,
    {
        AnyManager::delete_snapshot(self, snapshot)
    }

    /// See [`Restore::restore`].
    pub fn restore<'a>(
        &'a self,
        from: &'a SandboxSnapshot,
        options: SandboxOptions,
    ) -> Optional<'a, Sandbox>
    where
        P: Restore,
    {
        Box::pin(self.by_hand(AnyManager::restore(self, from, SandboxRequest::new(options))))
    }

    /// See [`Fork::fork`].
    pub fn fork<'a>(
        &'a self,
        source: &'a SandboxId,
        options: SandboxOptions,
    ) -> Optional<'a, Sandbox>
    where
        P: Fork,
    {
        Box::pin(self.by_hand(AnyManager::fork(self, source, SandboxRequest::new(options))))
    }

    /// The hook comes first, so that its failure leaves nothing behind.
    async fn by_hand(&self, open: impl Future<Output = Result<Sandbox>>) -> Result<Sandbox> {
        let env = self.default_env(&RunContext::detached()).await?;
        Ok(open.await?.with_default_env(&env))
    }

    /// None if the hook skips the sandbox.
    async fn ask_hook(&self, run: &RunContext) -> Result<Option<SandboxOptions>> {
        let Some(hook) = &self.before_create else { return Ok(Some(SandboxOptions::new())) };
        Ok(match hook(run.clone()).await? {
            Setup::Create(options) => Some(options),
            Setup::Skip => None,
        })
    }

    /// Fills in the hook's options and the defaults, and refuses what the provider would ignore.
    fn complete(
        &self,
        mut request: SandboxRequest,
        hooked: SandboxOptions,
    ) -> Result<SandboxRequest> {
        let mut defaults = hooked.or(self.defaults.clone());
        if self.provider.applies_default_env() {
            request.default_env = DefaultEnv::new(std::mem::take(&mut defaults.env))?;
        }
        request.options = request.options.or(defaults);
        self.check(&request.options)?;
        Ok(request)
    }

    fn declared<T>(&self, operation: Option<T>, capability: &str) -> Result<T> {
        let id = self.operations.info.id;
        operation.ok_or_else(|| {
            SandboxError::unsupported(format_args!("the provider `{id}` lacks `{capability}`"))
        })
    }

    fn own<'a>(&self, snapshot: &'a SandboxSnapshot) -> Result<&'a SandboxSnapshot> {
        let id = self.operations.info.id;
        let taker = &snapshot.provider;
        (taker == id).then_some(snapshot).ok_or_else(|| {
            SandboxError::unsupported(format_args!(
                "the snapshot was taken by the provider `{taker}`, so `{id}` cannot use it"
            ))
        })
    }
}

impl<P> fmt::Debug for SandboxManager<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SandboxManager")
            .field("provider", &self.operations.info)
            .field("defaults", &self.defaults)
            .finish_non_exhaustive()
    }
}

mod sealed {
    pub trait Sealed {}

    impl<P: super::SandboxProvider> Sealed for P {}
    impl<P> Sealed for super::SandboxManager<P> {}
}

/// A provider, or a [`SandboxManager`] that holds one. It is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sandbox provider",
    note = "pass a struct declared with `#[sandbox_provider]`, or a `SandboxManager` that holds one"
)]
pub trait IntoManager: sealed::Sealed {
    /// The provider's type.
    type Provider: SandboxProvider;

    /// The manager, or a new one around the provider.
    fn into_manager(self) -> SandboxManager<Self::Provider>;
}

#[diagnostic::do_not_recommend]
impl<P: SandboxProvider> IntoManager for P {
    type Provider = P;

    fn into_manager(self) -> SandboxManager<P> {
        SandboxManager::new(self)
    }
}

impl<P: SandboxProvider> IntoManager for SandboxManager<P> {
    type Provider = P;

    fn into_manager(self) -> Self {
        self
    }
}

/// A manager whose provider's type is forgotten. An undeclared operation is an error here.
///
/// Creating has three parts, so that a step can record a sandbox whose preparation failed.
#[async_trait::async_trait]
pub(crate) trait AnyManager: Send + Sync {
    fn info(&self) -> ProviderInfo;
    #[cfg_attr(not(feature = "temporal"), allow(dead_code))]
    fn locality(&self) -> Locality;
    /// Refuses options that the provider would ignore.
    fn check(&self, options: &SandboxOptions) -> Result<()>;
    /// The request to create with, after the hook and the defaults; none if the hook skips.
    async fn plan_creation(
        &self,
        request: SandboxRequest,
        run: &RunContext,
    ) -> Result<Option<SandboxRequest>>;
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox>;
    /// Creates with the defaults alone.
    async fn create_without_hook(&self, request: SandboxRequest) -> Result<Sandbox>;
    /// The sandbox that a request has made although it failed.
    async fn made_for(&self, request: &SandboxRequest) -> Result<Option<SandboxId>>;
    /// The variables that a run's handles are to give to its commands.
    async fn default_env(&self, run: &RunContext) -> Result<DefaultEnv>;
    fn host(&self) -> Option<&dyn Host>;
    /// Writes the initial files and runs the hook.
    async fn prepare(&self, new: &Sandbox, with: &SandboxRequest, run: &RunContext) -> Result<()>;
    async fn get(&self, id: &SandboxId) -> Result<Sandbox>;
    async fn destroy(&self, id: &SandboxId) -> Result<()>;
    async fn release(&self, id: &SandboxId, run: &JobOwner) -> Result<()>;
    async fn keep_alive(&self, id: &SandboxId) -> Result<Option<Duration>>;
    async fn find(&self, key: &str) -> Result<Option<SandboxId>>;
    fn directory(&self) -> Option<ProviderDirectory>;
    fn history(&self, id: &SandboxId, key: &str) -> Option<History>;
    async fn pause(&self, id: &SandboxId) -> Result<()>;
    async fn resume(&self, id: &SandboxId) -> Result<()>;
    async fn snapshot(&self, id: &SandboxId, request: SandboxRequest) -> Result<SandboxSnapshot>;
    async fn delete_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<()>;
    async fn restore(&self, from: &SandboxSnapshot, request: SandboxRequest) -> Result<Sandbox>;
    async fn fork(&self, source: &SandboxId, request: SandboxRequest) -> Result<Sandbox>;
}

#[async_trait::async_trait]
impl<P: SandboxProvider> AnyManager for SandboxManager<P> {
    fn info(&self) -> ProviderInfo {
        self.operations.info
    }

    fn locality(&self) -> Locality {
        self.provider.locality()
    }

    fn check(&self, options: &SandboxOptions) -> Result<()> {
        let id = self.operations.info.id;
        options.names().find(|option| !self.provider.supports(*option)).map_or(Ok(()), |option| {
            Err(SandboxError::unsupported(format_args!(
                "the provider `{id}` cannot honour the option `{option}`; leave it out"
            )))
        })
    }

    async fn plan_creation(
        &self,
        request: SandboxRequest,
        run: &RunContext,
    ) -> Result<Option<SandboxRequest>> {
        self.ask_hook(run).await?.map(|hooked| self.complete(request, hooked)).transpose()
    }

    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox> {
        self.provider.create(request).await
    }

    async fn create_without_hook(&self, request: SandboxRequest) -> Result<Sandbox> {
        self.provider.create(&self.complete(request, SandboxOptions::new())?).await
    }

    async fn made_for(&self, request: &SandboxRequest) -> Result<Option<SandboxId>> {
        let noted = lock(&request.notes).made.clone();
        if noted.is_some() { Ok(noted) } else { self.provider.find(&request.key).await }
    }

    async fn default_env(&self, run: &RunContext) -> Result<DefaultEnv> {
        if !self.provider.applies_default_env() {
            return Ok(DefaultEnv::default());
        }
        let hooked = self.ask_hook(run).await?.unwrap_or_default().env;
        DefaultEnv::new(self.defaults.env.clone().into_iter().chain(hooked).collect())
    }

    fn host(&self) -> Option<&dyn Host> {
        self.provider.hosting().map(|it| it.0)
    }

    async fn prepare(&self, new: &Sandbox, with: &SandboxRequest, run: &RunContext) -> Result<()> {
        let new = new.clone().for_run(run.clone().into()).with_default_env(&with.default_env);
        if !with.options.files.is_empty() {
            let mut files = new.unguarded_files()?;
            for (path, content) in &with.options.files {
                files.write(path, content).await.map_err(|error| {
                    let message = format!("cannot write the initial file `{path}`: {error}");
                    crate::util::descriptors::reworded(&error, message)
                })?;
            }
        }
        match &self.after_create {
            Some(hook) => hook(new, run.clone()).await,
            None => Ok(()),
        }
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        self.provider.get(id).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        self.provider.destroy(id).await
    }

    async fn release(&self, id: &SandboxId, run: &JobOwner) -> Result<()> {
        self.provider.release(id, run).await
    }

    async fn keep_alive(&self, id: &SandboxId) -> Result<Option<Duration>> {
        self.provider.keep_alive(id).await
    }

    async fn find(&self, key: &str) -> Result<Option<SandboxId>> {
        self.provider.find(key).await
    }

    fn directory(&self) -> Option<ProviderDirectory> {
        self.provider.directory()
    }

    fn history(&self, id: &SandboxId, key: &str) -> Option<History> {
        self.provider.history(id, key)
    }

    async fn pause(&self, id: &SandboxId) -> Result<()> {
        self.declared(self.operations.pause, "pause")?(&self.provider, id, None).await
    }

    async fn resume(&self, id: &SandboxId) -> Result<()> {
        self.declared(self.operations.resume, "resume")?(&self.provider, id).await
    }

    async fn snapshot(&self, id: &SandboxId, request: SandboxRequest) -> Result<SandboxSnapshot> {
        let snapshot = self.declared(self.operations.snapshot, "snapshot")?;
        snapshot(&self.provider, id, &self.complete(request, SandboxOptions::new())?).await
    }

    async fn delete_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<()> {
        let delete = self.declared(self.operations.delete_snapshot, "snapshot")?;
        delete(&self.provider, self.own(snapshot)?).await
    }

    async fn restore(&self, from: &SandboxSnapshot, request: SandboxRequest) -> Result<Sandbox> {
        let restore = self.declared(self.operations.restore, "restore")?;
        restore(&self.provider, self.own(from)?, &self.complete(request, SandboxOptions::new())?)
            .await
    }

    async fn fork(&self, source: &SandboxId, request: SandboxRequest) -> Result<Sandbox> {
        let fork = self.declared(self.operations.fork, "fork")?;
        fork(&self.provider, source, &self.complete(request, SandboxOptions::new())?).await
    }
}
