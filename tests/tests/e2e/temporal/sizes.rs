//! A history's size depends on the number of steps alone.

use serde::{Deserialize, Serialize};
use serde_json::json;
use zeitlich_tests::result_texts;

use super::server::text;
use super::*;

const HUGE: usize = 5 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Hoard(String);

/// Puts many bytes in the state and in its result.
#[tool]
async fn hoard(bytes: usize, state: &mut State<Hoard>) -> String {
    state.0.0 = "x".repeat(bytes);
    state.0.0.clone()
}

/// Its snapshots have [`HUGE`] blanks after their data.
#[sandbox_provider(caps = [snapshot, restore])]
struct Bulky(InMemory);

fn unpadded(snapshot: &SandboxSnapshot) -> SandboxSnapshot {
    assert!(snapshot.data.len() > HUGE);
    SandboxSnapshot::new(InMemory::ID, &snapshot.sandbox_id, snapshot.data.trim_end())
}

impl SandboxProvider for Bulky {
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox, SandboxError> {
        self.0.create(request).await
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox, SandboxError> {
        self.0.get(id).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<(), SandboxError> {
        self.0.destroy(id).await
    }
}

impl Snapshot for Bulky {
    async fn snapshot(
        &self,
        id: &SandboxId,
        request: &SandboxRequest,
    ) -> Result<SandboxSnapshot, SandboxError> {
        let data = self.0.snapshot(id, request).await?.data + &" ".repeat(HUGE);
        Ok(SandboxSnapshot::new(Self::ID, id, data))
    }

    async fn delete_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<(), SandboxError> {
        self.0.delete_snapshot(&unpadded(snapshot)).await
    }
}

impl Restore for Bulky {
    async fn restore(
        &self,
        snapshot: &SandboxSnapshot,
        request: &SandboxRequest,
    ) -> Result<Sandbox, SandboxError> {
        self.0.restore(&unpadded(snapshot), request).await
    }
}

agent! { Hoarder { system: "", tools: [hoard], state: Hoard } }
agent! {
    Saver { system: "", tools: [leave_mark], sandbox: Bulky { mode: from_snapshot, shutdown: snapshot } }
}

async fn start() -> (Site, Runtime) {
    let site = Site::new();
    let builder = site.builder().agent::<Hoarder>().agent::<Saver>();
    // Without optimisation, writing megabytes of JSON keeps a worker busy for seconds.
    let limits = zeitlich::StepLimits::new().heartbeat(Duration::from_secs(60));
    let settings = site.settings().step_limits(limits);
    let runtime = site.open(builder.provider(Bulky(InMemory::new())), settings).await;
    (site, runtime)
}

/// The events and the bytes of a history, by the server's count.
async fn size(workflow: Workflow) -> [usize; 2] {
    assert_eq!(workflow.ending().await, "COMPLETED");
    let info = workflow.info().await;
    ["historyLength", "historySizeBytes"].map(|field| text(&info[field]).parse().unwrap())
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_turn_with_one_tool_takes_at_most_13_events_and_4_kb() {
    let (site, runtime) = start().await;
    let mut sizes = Vec::new();
    for (run, turns) in [("short", 1), ("long", 11)] {
        let calls = vec![call("hoard", json!({"bytes": 40_000})); turns];
        let request = play(run, calls.into_iter().chain([say("done"), say(&"p".repeat(800_000))]));
        assert_eq!(runtime.run::<Hoarder>(request).await.unwrap().turns as usize, turns + 1);
        sizes.push(size(site.workflow(run)).await);
    }
    let [events, bytes] = [0, 1].map(|figure| (sizes[1][figure] - sizes[0][figure]).div_ceil(10));
    println!("{events} events and {bytes} bytes a turn");
    assert!(events <= 13 && bytes <= 4000, "{sizes:?}");
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_huge_prompt_state_result_and_answer_stay_out_of_the_history() {
    let (site, runtime) = start().await;
    let acts = [call("hoard", json!({"bytes": HUGE})), say(&"p".repeat(HUGE))];
    let outcome = runtime.run::<Hoarder>(play("r", acts)).await.unwrap();

    assert_eq!(outcome.text.len(), HUGE);
    assert_eq!(runtime.thread("r").await.unwrap().state::<Hoard>().unwrap().0.len(), HUGE);
    assert!(size(site.workflow("r")).await[1] < 50_000);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn huge_snapshot_data_stays_out_of_the_history() {
    let (site, runtime) = start().await;
    let first = runtime.run::<Saver>(play("r", [mark("a")])).await.unwrap();
    let snapshot = first.kept[0].snapshot().unwrap().clone();
    runtime.run::<Saver>(play("s", [mark("b")]).snapshot(snapshot)).await.unwrap();

    assert_eq!(sights(&runtime, "s").await, "[a]");
    for run in ["r", "s"] {
        assert!(size(site.workflow(run)).await[1] < 20_000);
    }
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn the_most_calls_that_a_reply_may_have_run_at_once() {
    let (site, runtime) = start().await;
    let run = runtime.start::<Lead>(play("r", [together(vec![wait(); 128])])).await.unwrap();
    site.stage.gate.reached_by(128).await;
    site.stage.gate.open();

    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(result_texts(&runtime, "r").await, ["passed"; 128]);
    assert_eq!(site.stage.gate.arrivals(), 128);
}
