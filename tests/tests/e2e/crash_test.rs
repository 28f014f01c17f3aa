//! `testing::crash_test` passes the agents that are right, and says what is wrong with the others.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;
use zeitlich::RuntimeBuilder;
use zeitlich::agent::Agent;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel, Trial, crash_test, fake_provider};

use crate::stage::{Act, Stage, ask, call, play, together};

fake_provider!(Lab, caps = [pause, resume, snapshot, restore]);

/// What was paid, by the key under which it was.
#[derive(Clone, Default)]
struct Bank(Arc<Mutex<BTreeMap<String, &'static str>>>);

impl Bank {
    fn pay(&self, key: Option<&str>, what: &'static str) {
        let mut payments = self.0.lock().unwrap();
        let key = key.map_or_else(|| payments.len().to_string(), str::to_owned);
        payments.insert(key, what);
    }

    fn trial(self, builder: RuntimeBuilder, request: impl Into<RunRequest>) -> Trial {
        let payments = Arc::clone(&self.0);
        Trial::new(builder.resource(self), request)
            .effects(async move { Vec::from_iter(payments.lock().unwrap().values().copied()) })
    }
}

/// Pays once for each key.
#[tool(idempotent)]
async fn keyed(call: &CallContext, bank: &Resource<Bank>) {
    bank.pay(Some(call.idempotency_key()), "keyed");
}

/// Pays each time.
#[tool]
async fn plain(bank: &Resource<Bank>) {
    bank.pay(None, "plain");
}

/// Pays each time, and claims not to.
#[tool(idempotent)]
async fn mismarked(bank: &Resource<Bank>) {
    bank.pay(None, "mismarked");
}

/// Takes its first payment as proof of its second.
#[tool(idempotent)]
async fn halves(bank: &Resource<Bank>) {
    if bank.0.lock().unwrap().is_empty() {
        bank.pay(None, "first half");
        tokio::task::yield_now().await;
        bank.pay(None, "second half");
    }
}

/// Adds a line each time, and claims not to.
#[tool(idempotent)]
async fn append(files: &mut Files) -> std::io::Result<()> {
    files.append("log", "x").await
}

/// Pays once it is approved.
#[tool(idempotent, approval)]
async fn gated(call: &CallContext, bank: &Resource<Bank>) {
    bank.pay(Some(call.idempotency_key()), "gated");
}

/// Is run by the application.
#[tool(by_caller)]
async fn pick() {}

subagent! {
    /// Helps.
    Helper {
        system: "",
        tools: [keyed, gated, append, FileWrite],
        thread: continue,
        sandbox: Lab { continuation: continue },
    }
}

agent! {
    Payer {
        system: "",
        tools: [keyed, plain, mismarked, halves, gated, pick, FileWrite],
        subagents: [Helper],
        sandbox: Lab { shutdown: pause, checkpoint: latest },
    }
}

fn bare(tool: &str) -> Act {
    call(tool, json!({}))
}

fn trial(acts: &[Act], lab: &Lab) -> Trial {
    Bank::default().trial(Stage::new().builder().provider(lab.clone()), play("r", acts.to_vec()))
}

#[track_caller]
fn assert_says(failure: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| failure.contains(phrase)), "{failure}");
}

async fn failure<A: Agent>(setup: impl AsyncFnMut() -> Trial) -> String {
    format!("{:?}", crash_test::<A>(setup).await.unwrap_err())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_right_tree_of_agents_passes_and_leaves_nothing() {
    let write = call("FileWrite", json!({"path": "a/b", "content": "c"}));
    let helper = ask("Helper", [write.clone(), bare("gated")]);
    let (acts, lab) = ([together([bare("keyed"), write, helper]), bare("pick")], Lab::new());
    let setup = async || trial(&acts, &lab).answer(|item| item.tool.clone());
    let report = crash_test::<Payer>(setup).await.unwrap();

    assert_eq!(report.exit, Exit::Completed);
    assert!(report.crashes >= 50 && report.unknown.is_empty(), "{report:?}");
    assert_eq!((lab.sandboxes(), lab.snapshots()), (vec![], vec![]));
}

#[tokio::test]
async fn a_call_whose_outcome_is_unknown_may_lack_its_effect_and_is_reported() {
    let setup = async || trial(&[bare("plain")], &Lab::new());
    assert_eq!(Vec::from_iter(crash_test::<Payer>(setup).await.unwrap().unknown), ["plain"]);
}

#[tokio::test]
async fn a_denied_call_has_no_effect() {
    let bank = Bank::default();
    let setup = async || {
        let builder = Stage::new().builder().provider(Lab::new());
        bank.clone().trial(builder, play("r", [bare("gated")])).deny(|item| item.tool == "gated")
    };
    crash_test::<Payer>(setup).await.unwrap();
    assert!(bank.0.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_tool_that_is_wrongly_marked_idempotent_is_caught() {
    assert_eq!(
        failure::<Payer>(async || trial(&[bare("mismarked")], &Lab::new())).await,
        "a crash between the call of `mismarked` (message 2) in `Payer` and its commit makes a \
         difference:\n\
         - effect 2 times, not 1: \"mismarked\"\n\
         help: `mismarked` and the calls beside it ran again, with their hooks; have each act once \
         for each `CallContext::idempotency_key`, or remove `idempotent`"
    );
}

#[tokio::test]
async fn a_tool_that_breaks_only_in_its_middle_is_caught() {
    let failure = failure::<Payer>(async || trial(&[bare("halves")], &Lab::new())).await;
    assert_says(&failure, &["at wait 1 within the call of `halves`", "missing effect: \"second"]);
}

#[tokio::test]
async fn a_difference_in_the_files_of_a_destroyed_sandbox_is_caught() {
    let acts = [ask("Helper", [bare("append")])];
    let failure = failure::<Payer>(async || trial(&acts, &Lab::new())).await;
    assert_says(&failure, &["`append`", "extra file: ./log of `Helper`: \"xx\"", "missing file"]);
}

agent! { Plain { system: "", tools: [plain] } }

#[tokio::test]
async fn a_model_that_repeats_a_call_of_unknown_outcome_is_caught() {
    let setup = async || {
        let model =
            ScriptedModel::from_fn(|request| match request.messages.last().unwrap().text() {
                text if text == "Go." || text.contains("unknown") => {
                    Answer::call("plain", json!({}))
                }
                _ => Answer::text("Paid."),
            });
        Bank::default().trial(Runtime::builder().model(model), "Go.")
    };
    assert_says(&failure::<Plain>(setup).await, &["effect 2 times, not 1", "`plain` is unknown"]);
}

#[tokio::test]
async fn another_answer_is_caught() {
    let setup = async || {
        let requests = AtomicUsize::new(0);
        let count = move || requests.fetch_add(1, Ordering::SeqCst).to_string();
        let model = ScriptedModel::from_fn(move |_| Answer::text(count()));
        Bank::default().trial(Runtime::builder().model(model), "Go.")
    };
    assert_says(&failure::<Plain>(setup).await, &["turn 1", "the answer is `1`, not `0`"]);
}

/// Ignores the key.
#[sandbox_provider(caps = [])]
struct Forgetful(Lab);

impl SandboxProvider for Forgetful {
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox, SandboxError> {
        self.0.create(&SandboxRequest::new(request.options.clone())).await
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox, SandboxError> {
        self.0.get(id).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<(), SandboxError> {
        self.0.destroy(id).await
    }
}

agent! { Leaky { system: "", sandbox: Forgetful } }

#[tokio::test]
async fn a_provider_that_ignores_the_key_is_caught_and_cleaned_up_after() {
    let lab = Lab::new();
    let setup =
        async || Trial::new(Stage::new().builder().provider(Forgetful(lab.clone())), play("r", []));
    let leak = "leaked: a running sandbox of `Leaky` at `forgetful`";
    assert_says(
        &failure::<Leaky>(setup).await,
        &["set-up of a sandbox", leak, "SandboxRequest::key"],
    );
    assert_eq!(lab.sandboxes(), []);
}

#[tokio::test]
async fn a_run_that_gives_nothing_to_compare_with_is_refused() {
    let failed = failure::<Payer>(async || trial(&[Act::Fail], &Lab::new())).await;
    assert_says(&failed, &["even without a crash", "rejected"]);
    let unanswered = failure::<Payer>(async || trial(&[bare("pick")], &Lab::new())).await;
    assert_says(&unanswered, &["`pick`", "Trial::answer"]);

    let bank = Bank::default();
    let shares = async || bank.clone().trial(Stage::new().builder(), play("r", [bare("plain")]));
    assert_says(&failure::<Plain>(shares).await, &["two runs without a crash differ"]);
}

mod conversations {
    use std::time::Duration;

    use super::*;

    /// Pays, if somebody agrees within three days.
    #[tool(idempotent, approval, deadline = Duration::from_secs(3 * 86_400))]
    async fn lapsing(call: &CallContext, bank: &Resource<Bank>) {
        bank.pay(Some(call.idempotency_key()), "lapsing");
    }

    #[tool(idempotent, approval, former_names = ["gated"])]
    async fn renamed(call: &CallContext, bank: &Resource<Bank>) {
        bank.pay(Some(call.idempotency_key()), "renamed");
    }

    agent! {
        Before { system: "", tools: [gated, lapsing] }
        After { system: "", tools: [renamed, keyed, mismarked], former_names: ["Before"] }
    }

    fn calling(tool: &str) -> String {
        crate::stage::script([call(tool, json!({}))])
    }

    async fn test(last: &str, paid: &Mutex<Option<Bank>>) -> Result<(), String> {
        let report = crash_test::<Before>(async || {
            let (bank, stage) = (Bank::default(), Stage::new());
            *paid.lock().unwrap() = Some(bank.clone());
            let redeployed = stage.builder().resource(bank.clone());
            bank.trial(stage.builder(), calling("lapsing"))
                .wait(Duration::from_secs(4 * 86_400))
                .then(calling("gated"))
                .redeploy::<After>(redeployed)
                .then(calling(last))
        });
        report.await.map(drop).map_err(|failure| failure.to_string())
    }

    #[tokio::test]
    async fn messages_decisions_a_wait_and_a_redeploy_are_all_crashed() {
        let last_bank = Mutex::default();
        test("keyed", &last_bank).await.unwrap();
        let bank = last_bank.lock().unwrap().take().unwrap();
        let mut paid = Vec::from_iter(bank.0.lock().unwrap().values().copied());
        paid.sort_unstable();
        assert_eq!(paid, ["keyed", "renamed"]);

        let failure = test("mismarked", &last_bank).await.unwrap_err();
        assert!(failure.contains("`mismarked`") && failure.contains("2 times, not 1"), "{failure}");
    }
}
