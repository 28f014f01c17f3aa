//! A directory with a database, and ways to stage crashes on it.

use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use zeitlich::agent::Agent;
use zeitlich::message::{Message, ToolResult};
use zeitlich::{
    Embedded, Error, Outcome, RetryPolicy, RunRequest, RunStatus, Runtime, RuntimeBuilder, ThreadId,
};

/// What several runtimes share, as processes would.
pub struct World {
    directory: TempDir,
    /// Keeps its runs apart from those of other tests on the same servers.
    pub name: String,
    /// On Temporal: how long a worker may be silent before it counts as dead.
    pub heartbeat: Duration,
    /// The URL of its store, if that is PostgreSQL.
    pub postgres: Option<String>,
    pub schema: String,
    /// The URL of a Redis of its own.
    pub redis: Option<String>,
}

impl World {
    #[expect(clippy::new_without_default)]
    pub fn new() -> Self {
        let name = format!("w{:x}", fastrand::u64(..));
        Self {
            directory: tempfile::tempdir().unwrap(),
            schema: name.clone(),
            redis: None,
            name,
            heartbeat: Duration::from_secs(2),
            postgres: crate::postgres_under_test(),
        }
    }

    /// For megabytes of JSON, which unoptimised keep the test's one thread from its heartbeats.
    pub fn patient() -> Self {
        Self { heartbeat: Duration::from_secs(60), ..Self::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A schema of its own, since a worker takes the runs of every namespace.
    #[cfg(feature = "postgres")]
    pub fn schema_at(&self, url: &str) -> zeitlich::Postgres {
        zeitlich::Postgres::new(url).schema(&self.schema)
    }

    pub fn redis_url(&self) -> String {
        self.redis.clone().unwrap_or_else(|| crate::server("REDIS"))
    }

    pub fn database(&self) -> Embedded {
        #[cfg(feature = "postgres")]
        if let Some(url) = &self.postgres {
            return self.schema_at(url).into();
        }
        Embedded::new(self.path("test.db")).survive_power_cuts(false)
    }

    #[cfg(feature = "temporal")]
    pub fn temporal(&self) -> zeitlich::Temporal {
        let temporal = match &self.postgres {
            #[cfg(feature = "postgres")]
            Some(url) => zeitlich::Temporal::new(self.schema_at(url)),
            _ => zeitlich::Temporal::new(zeitlich::Redis::new(self.redis_url())),
        };
        temporal
            .address(crate::server("TEMPORAL"))
            .task_queue(&self.name)
            .step_limits(zeitlich::StepLimits::new().heartbeat(self.heartbeat))
    }

    /// A runtime that works on runs, with the engine under test.
    pub async fn open(&self, builder: RuntimeBuilder) -> Runtime {
        self.connect(builder, true).await.unwrap()
    }

    /// One that only reads, starts and cancels them, where the engine has that distinction.
    pub async fn client(&self, builder: RuntimeBuilder) -> Runtime {
        self.connect(builder, false).await.unwrap()
    }

    /// One that writes nothing, as for a check.
    pub async fn reader(&self, builder: RuntimeBuilder) -> Runtime {
        #[cfg(feature = "temporal")]
        if crate::on_temporal() {
            return builder
                .temporal(self.temporal().read_only(true))
                .await
                .unwrap()
                .namespace(&self.name);
        }
        builder.embedded(self.database().read_only(true)).await.unwrap().namespace(&self.name)
    }

    #[cfg_attr(not(feature = "temporal"), expect(unused_variables))]
    pub fn connect(
        &self,
        builder: RuntimeBuilder,
        works: bool,
    ) -> impl Future<Output = Result<Runtime, Error>> + use<> {
        let (name, database) = (self.name.clone(), self.database());
        #[cfg(feature = "temporal")]
        let temporal = crate::on_temporal().then(|| self.temporal());
        #[cfg(not(feature = "temporal"))]
        assert!(!crate::on_temporal());
        async move {
            #[cfg(feature = "temporal")]
            if let Some(temporal) = temporal {
                let temporal = if works { temporal } else { temporal.client_only() };
                return Ok(builder.temporal(temporal).await?.namespace(&name));
            }
            Ok(builder.embedded(database).await?.namespace(&name))
        }
    }

    /// Starts a run in an async runtime of its own, and tears that down once `ready` holds.
    pub async fn crash<A: Agent>(
        &self,
        builder: RuntimeBuilder,
        request: RunRequest,
        ready: impl AsyncFnMut() -> bool,
    ) {
        let mut threads = tokio::runtime::Builder::new_multi_thread();
        let doomed = threads.worker_threads(1).enable_all().build().unwrap();
        let runtime = self.connect(builder.clone(), true);
        let started = doomed.spawn(async move {
            runtime.await.unwrap().start::<A>(request).await.unwrap().run_id().clone()
        });
        until(ready).await;
        tokio::task::spawn_blocking(move || drop(doomed)).await.unwrap();
        // A busy server may not hear in time that the runtime has left. Its lease then has to lapse.
        if let (Ok(run), Some(_), false) = (started.await, &self.postgres, crate::on_temporal()) {
            let reader = self.reader(builder).await;
            until(async || reader.run_info(&run).await.unwrap().status != RunStatus::Running).await;
        }
    }

    /// The status of a run whose process died. On Temporal, its workflow waits for a worker.
    pub fn status_after_crash(&self) -> RunStatus {
        if crate::on_temporal() { RunStatus::Running } else { RunStatus::Interrupted }
    }

    /// Cancels a run after a crash, before it takes another step. A Temporal worker takes steps as
    /// soon as it is up, so there a client asks first.
    pub async fn cancel_after_crash(
        &self,
        builder: RuntimeBuilder,
        run: &str,
    ) -> (Runtime, Outcome) {
        if crate::on_temporal() {
            let client = self.client(builder.clone()).await;
            client.resume(run).await.unwrap().cancel().await.unwrap();
        }
        let runtime = self.open(builder).await;
        let outcome = runtime.cancel(run).await.unwrap();
        (runtime, outcome)
    }

    /// Asserts that a run is working, so that `resume` is refused or, on Temporal, follows it.
    pub async fn assert_working(&self, runtime: &Runtime, run: &str) {
        assert_eq!(runtime.run_info(run).await.unwrap().status, RunStatus::Running);
        match (runtime.resume(run).await, crate::on_temporal()) {
            (Err(Error::RunActive(_)), false) | (Ok(_), true) => {}
            (resumed, _) => panic!("{resumed:?}"),
        }
    }
}

/// A builder whose retries are few and quick.
pub fn builder() -> RuntimeBuilder {
    let wait = Duration::from_millis(1);
    Runtime::builder().retry(RetryPolicy::new().attempts(3).waits(wait, wait))
}

/// Waits for something that must happen.
pub async fn until(mut happened: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never happened");
}

/// The tool results in a thread, or none if it does not exist yet.
pub async fn results(runtime: &Runtime, thread: impl Into<ThreadId>) -> Vec<ToolResult> {
    let messages = runtime.thread(thread).await.map(|thread| thread.messages).unwrap_or_default();
    let result = |message| if let Message::Tool(result) = message { Some(result) } else { None };
    messages.into_iter().filter_map(result).collect()
}

/// The same as text, with `!` before each error.
pub async fn result_texts(runtime: &Runtime, thread: impl Into<ThreadId>) -> Vec<String> {
    let text = |it: &ToolResult| format!("{}{}", if it.is_error { "!" } else { "" }, it.text());
    results(runtime, thread).await.iter().map(text).collect()
}

/// The ids of the threads that `filter` lists.
pub async fn thread_ids(runtime: &Runtime, filter: zeitlich::ThreadFilter) -> Vec<ThreadId> {
    runtime.threads(filter).await.unwrap().into_iter().map(|it| it.thread_id).collect()
}
