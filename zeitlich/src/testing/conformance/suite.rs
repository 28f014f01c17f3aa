use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::fixture::Fixture;
use super::{CheckResult, Failures, commands, files, guarded, jobs, lifecycle};
use crate::sandbox::{AnyManager, Capabilities, Features, IntoManager, SandboxOptions};

/// The conformance suite for sandbox providers.
///
/// It checks the capabilities and features that a provider declares, each in new sandboxes, and
/// removes what it made. Commands need a POSIX shell, and a `sleep` that takes fractions.
///
/// ```
/// use zeitlich::sandbox::InMemory;
/// use zeitlich::testing::conformance::{Failures, ProviderSuite};
///
/// # #[tokio::main] async fn main() -> Result<(), Failures> {
/// let passed = ProviderSuite::new(InMemory::new).run().await?;
/// assert!(passed.contains(&"a_fork_is_an_independent_copy"));
/// # Ok(()) }
/// ```
pub struct ProviderSuite<'a> {
    connect: Box<dyn Fn() -> Box<dyn AnyManager> + Send + Sync + 'a>,
    lent: bool,
    pins_snapshots: bool,
    timeout: Duration,
}

impl<'a> ProviderSuite<'a> {
    /// A suite for the provider, or the manager, that `connect` makes.
    ///
    /// It is called many times. If the provider is `persistent`, each value stands for another
    /// process and must find the sandboxes of the others.
    pub fn new<P: IntoManager>(connect: impl Fn() -> P + Send + Sync + 'a) -> Self {
        let connect = Box::new(move || Box::new(connect().into_manager()) as Box<dyn AnyManager>);
        Self { connect, lent: false, pins_snapshots: false, timeout: Duration::from_secs(120) }
    }

    /// Says that the provider lends one sandbox which it never destroys, as
    /// [`Workspace`](crate::sandbox::Workspace) does. Its workspace must be empty.
    #[must_use]
    pub fn lent(self) -> Self {
        Self { lent: true, ..self }
    }

    /// Says that a snapshot cannot be deleted while a sandbox that was restored from it exists.
    #[must_use]
    pub fn pins_snapshots(self) -> Self {
        Self { pins_snapshots: true, ..self }
    }

    /// Sets how long one check may take. Two minutes unless set.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Runs every check that applies, and gives their names.
    ///
    /// # Errors
    ///
    /// If any fails, panics or takes too long. The others still run.
    pub async fn run(&self) -> Result<Vec<&'static str>, Failures> {
        let mut ran = Vec::new();
        let mut failures = Vec::new();
        for check in CHECKS {
            let mut fixture = Fixture::new((self.connect)(), (self.connect)(), self.lent);
            fixture.pins_snapshots = self.pins_snapshots;
            if !check.needs.iter().all(|need| need.is_met(&fixture)) {
                continue;
            }
            let result = guarded(self.timeout, "provider", (check.run)(&fixture)).await;
            let result = result.and(guarded(self.timeout, "provider", fixture.clean_up()).await);
            failures.extend(result.err().map(|fault| (check.name, fault.to_string())));
            ran.push(check.name);
        }
        if failures.is_empty() { Ok(ran) } else { Err(Failures(failures)) }
    }
}

impl fmt::Debug for ProviderSuite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderSuite")
            .field("lent", &self.lent)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

struct Check {
    name: &'static str,
    needs: &'static [Need],
    run: for<'a> fn(&'a Fixture) -> BoxFuture<'a, CheckResult>,
}

enum Need {
    Capability(Capabilities),
    Feature(Features),
    EnvOption,
    Lent(bool),
}

impl Need {
    fn is_met(&self, fixture: &Fixture) -> bool {
        match *self {
            Self::Capability(it) => fixture.manager.info().capabilities.contains(it),
            Self::Feature(it) => fixture.manager.info().features.contains(it),
            Self::EnvOption => fixture.manager.check(&SandboxOptions::new().env("A", "")).is_ok(),
            Self::Lent(it) => it == fixture.lent,
        }
    }
}

const OWNED: Need = Need::Lent(false);
const LENT: Need = Need::Lent(true);
const ENV: Need = Need::EnvOption;
const FILES: Need = Need::Feature(Features::FILES);
const EXEC: Need = Need::Feature(Features::EXEC);
const JOBS: Need = Need::Feature(Features::JOBS);
const PERSISTENT: Need = Need::Feature(Features::PERSISTENT);
const PAUSE: Need = Need::Capability(Capabilities::PAUSE);
const RESUME: Need = Need::Capability(Capabilities::RESUME);
const SNAPSHOT: Need = Need::Capability(Capabilities::SNAPSHOT);
const RESTORE: Need = Need::Capability(Capabilities::RESTORE);
const FORK: Need = Need::Capability(Capabilities::FORK);

macro_rules! checks {
    ($($module:ident::$name:ident[$($need:ident),*],)*) => {
        &[$(Check {
            name: stringify!($name),
            needs: &[$($need),*],
            run: |fixture| Box::pin($module::$name(fixture)),
        }),*]
    };
}

const CHECKS: &[Check] = checks![
    lifecycle::handles_offer_the_declared_features[],
    lifecycle::create_is_idempotent_by_its_key[],
    lifecycle::sandboxes_are_separate[OWNED],
    lifecycle::a_destroyed_sandbox_is_gone[OWNED],
    lifecycle::a_lent_sandbox_outlives_destroy[LENT],
    lifecycle::another_process_finds_the_sandbox[PERSISTENT],
    lifecycle::a_paused_sandbox_keeps_its_files[PAUSE],
    lifecycle::a_paused_sandbox_can_be_destroyed[PAUSE, OWNED],
    lifecycle::resume_leaves_a_running_sandbox_alone[RESUME],
    lifecycle::snapshot_is_idempotent_by_its_key[SNAPSHOT],
    lifecycle::a_snapshot_outlives_its_sandbox[SNAPSHOT, RESTORE],
    lifecycle::restore_is_idempotent_by_its_key[SNAPSHOT, RESTORE],
    lifecycle::a_deleted_snapshot_is_gone[SNAPSHOT, RESTORE],
    lifecycle::a_paused_sandbox_can_be_snapshotted[PAUSE, SNAPSHOT, RESTORE],
    lifecycle::a_fork_is_an_independent_copy[FORK],
    lifecycle::fork_is_idempotent_by_its_key[FORK],
    lifecycle::a_paused_sandbox_can_be_forked[PAUSE, FORK],
    files::contents_are_byte_exact[FILES],
    files::directories_are_made_listed_and_removed[FILES],
    files::errors_are_those_of_a_local_disk[FILES],
    files::copies_and_moves_take_whole_trees[FILES],
    files::nothing_is_lost_to_a_move_onto_itself[FILES],
    files::no_shell_interprets_a_path[FILES],
    files::bulk_operations_agree_with_single_ones[FILES],
    files::commands_see_the_same_files[FILES, EXEC],
    files::links_and_permissions_survive_a_write[FILES, EXEC],
    commands::any_exit_status_is_a_result[EXEC],
    commands::directory_and_variables_last_for_one_command[EXEC],
    commands::the_env_option_reaches_commands[EXEC, ENV],
    commands::standard_input_is_closed[EXEC],
    commands::a_watcher_gets_the_output[EXEC],
    commands::output_is_bounded[EXEC],
    commands::a_background_child_does_not_hold_the_call[EXEC],
    commands::a_timeout_ends_the_whole_tree[EXEC],
    commands::a_cancel_ends_the_whole_tree[EXEC],
    jobs::a_job_gives_its_output_and_status[EXEC, JOBS],
    jobs::a_job_is_started_once_by_its_id[EXEC, JOBS],
    jobs::a_job_keeps_its_newest_output[JOBS],
    jobs::stop_ends_the_whole_tree[EXEC, JOBS],
    jobs::another_process_stops_a_job[EXEC, JOBS, PERSISTENT],
    jobs::a_job_ends_with_a_lent_sandbox[EXEC, JOBS, LENT],
    jobs::a_job_is_running_or_gone_after_a_pause[EXEC, JOBS, PAUSE],
];
