//! Workers on several machines, each with a disk of its own.

use std::path::PathBuf;

use zeitlich::sandbox::{ShellKind, Workspace};
use zeitlich::{Prune, StepLimits};

use super::*;

subagent! {
    /// Works in the directory.
    Hand { system: "", tools: [leave_mark], sandbox: Workspace }
}

subagent! {
    /// Works in its parent's sandbox.
    Guest { system: "", tools: [leave_mark], sandbox: Local { source: inherit } }
}

agent! { Foreman { system: "", subagents: [Hand] } }

agent! {
    Resident {
        system: "",
        tools: [leave_mark, wait_at_gate],
        subagents: [Guest],
        sandbox: Local { mode: continue, shutdown: keep },
    }
}

const MACHINES: [&str; 2] = ["north", "south"];

impl Site {
    fn disk(&self, machine: &str) -> PathBuf {
        let disk = self.stage.world.path(machine);
        std::fs::create_dir_all(disk.join("project")).unwrap();
        disk
    }

    fn with_disk(&self, machine: &str) -> RuntimeBuilder {
        let disk = self.disk(machine);
        let workspace = Workspace::new(disk.join("project")).data_dir(disk.join("data"));
        let agents = self.stage.builder().agent::<Foreman>().agent::<Resident>();
        agents
            .provider(Local::new(disk.join("local")))
            .provider(workspace.shell(ShellKind::Virtual))
    }

    fn settings_on(&self, machine: &str) -> Temporal {
        let limits = StepLimits::new().heartbeat(Duration::from_secs(1));
        self.settings().machine(machine).step_limits(limits)
    }

    async fn worker_on(&self, machine: &str) -> Runtime {
        self.open(self.with_disk(machine), self.settings_on(machine)).await
    }
}

fn marks(names: &str) -> Vec<Act> {
    names.split(' ').map(mark).collect()
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_thread_s_runs_forks_and_subagents_stay_with_its_files() {
    let site = Site::new();
    let north = site.worker_on("north").await;
    let first = north.run::<Resident>(play("r", marks("a"))).await.unwrap();
    let south = site.worker_on("south").await;

    let acts = [marks("b c"), vec![ask("Guest", marks("d"))], marks("e")].concat();
    south.run::<Resident>(play("next", acts).continue_thread("r")).await.unwrap();
    assert_eq!(sights(&south, "next").await, "[a] [a b] [a b c d]");
    south.run::<Resident>(play("fork", marks("f")).fork_thread("r")).await.unwrap();
    assert_eq!(sights(&south, "fork").await, "[a b c d e]");
    let sandbox = first.kept[0].sandbox_id().unwrap();
    south.run::<Resident>(play("named", marks("g")).sandbox(sandbox)).await.unwrap();
    assert_eq!(sights(&south, "named").await, "[a b c d e]");
    assert!(!site.disk("south").join("local").exists());
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn subagents_side_by_side_share_one_workspace_also_in_the_next_run() {
    let site = Site::new();
    let (north, _south) = (site.worker_on("north").await, site.worker_on("south").await);
    let hands = |run: &str| [together((0..4).map(|it| ask("Hand", marks(&format!("{run}{it}")))))];
    for run in ["r", "s"] {
        let request = RunRequest::new(script(hands(run))).thread("t");
        assert_eq!(north.run::<Foreman>(request).await.unwrap().exit, Exit::Completed);
    }
    let mut files = MACHINES.map(|it| site.disk(it).join("project").read_dir().unwrap().count());
    files.sort_unstable();
    assert_eq!(files, [0, 8]);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_run_waits_for_its_machine_and_then_stalls_or_is_cancelled_without_losing_its_files() {
    let site = Site::new();
    let north = site.worker_on("north").await;
    let acts = [mark("a"), Act::Outage];
    north.run::<Resident>(play("r", acts.clone())).await.unwrap();
    north.run::<Resident>(play("c", acts)).await.unwrap();
    north.shut_down().await;
    site.stage.gate.open();

    let hasty = site.settings_on("south").machine_wait(Duration::ZERO);
    let south = site.open(site.with_disk("south"), hasty).await;
    let stalled = south.resume("r").await.unwrap().outcome().await.unwrap().exit;
    assert!(
        matches!(&stalled, Exit::Stalled(it) if it.to_string().contains("`north`")),
        "{stalled}"
    );
    south.shut_down().await;

    let south = site.worker_on("south").await;
    let cancelled = south.cancel("c").await.unwrap();
    assert_eq!((cancelled.exit, cancelled.kept.len()), (Exit::Cancelled, 1));
    let mut run = south.resume("r").await.unwrap();
    while !matches!(run.next_event().await.unwrap().kind, EventKind::Retrying { cause, .. } if cause.contains("`north`"))
    {
    }
    let _north = site.worker_on("north").await;
    assert_eq!(run.outcome().await.unwrap().text, "mended");
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_run_goes_on_when_its_worker_is_replaced() {
    let site = Site::new();
    let north = site.worker_on("north").await;
    north.run::<Resident>(play("r", marks("a"))).await.unwrap();
    let south = site.worker_on("south").await;
    let acts = [marks("b c d"), vec![wait()], marks("e")].concat();
    let run = south.start::<Resident>(play("next", acts).continue_thread("r")).await.unwrap();
    site.stage.gate.reached_by(1).await;
    tokio::join!(north.shut_down(), async { site.stage.gate.open() });

    let _north = site.worker_on("north").await;
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    assert!(sights(&south, "next").await.ends_with("[a b c d]"));
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn another_machine_does_not_take_what_is_kept_for_gone() {
    let site = Site::new();
    let north = site.worker_on("north").await;
    north.run::<Resident>(play("r", marks("a"))).await.unwrap();
    let south = site.open(site.with_disk("south"), site.settings_on("south").client_only()).await;
    assert!(south.diff("r").await.unwrap_err().to_string().contains("`north`"));

    let delete = || Prune::thread("r").with_kept(true);
    let pruned = south.prune(delete()).await.unwrap();
    assert!(pruned.kept.is_empty() && !pruned.failures.is_empty());
    assert!(pruned.failures.iter().all(|(_, why)| why.to_string().contains("`north`")));
    assert_eq!(south.kept().await.unwrap().len(), 1);

    let pruned = north.prune(delete()).await.unwrap();
    assert_eq!((pruned.kept.len(), pruned.failures.len()), (1, 0));
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_disk_that_is_declared_shared_serves_every_machine() {
    let site = Site::new();
    let north = site.worker_on("north").await;
    north.run::<Resident>(play("r", marks("a"))).await.unwrap();
    north.shut_down().await;

    let south =
        site.open(site.with_disk("north"), site.settings_on("south").shared_disk(true)).await;
    south.run::<Resident>(play("next", marks("b")).continue_thread("r")).await.unwrap();
    assert_eq!(sights(&south, "next").await, "[a]");
    let pruned = south.prune(Prune::thread("r").with_kept(true)).await.unwrap();
    assert_eq!((pruned.kept.len(), pruned.failures.len()), (1, 0));
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_new_container_with_the_old_volume_goes_on_with_its_threads() {
    let site = Site::new();
    let old = site.worker_on("north").await;
    old.run::<Resident>(play("r", marks("a"))).await.unwrap();
    old.shut_down().await;

    let new = site.open(site.with_disk("north"), site.settings()).await;
    new.run::<Resident>(play("next", marks("b")).continue_thread("r")).await.unwrap();
    assert_eq!(sights(&new, "next").await, "[a]");
    let pruned = new.prune(Prune::thread("r").with_kept(true)).await.unwrap();
    assert!(pruned.kept.len() == 1 && pruned.failures.is_empty(), "{pruned:?}");
}
