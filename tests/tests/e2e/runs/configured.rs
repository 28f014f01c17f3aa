//! A configuration that is chosen for each run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use zeitlich::testing::{Answer, fake_provider};
use zeitlich::{Configuration, Error, Prune, Purpose, RunLabels};
use zeitlich_tests::{World, builder, on_temporal, result_texts, until};

use super::*;

fake_provider!(Cloud, caps = []);

struct Account(String);

/// Tells whose account it has, once that is approved.
#[tool(approval)]
async fn whose(account: &Resource<Account>) -> String {
    account.0.clone()
}

subagent! {
    /// Answers.
    Aide { system: "" }
}

agent! { Desk { system: "", tools: [whose], subagents: [Aide], sandbox: Cloud } }
agent! { Keeper { system: "", sandbox: Cloud { mode: continue, shutdown: keep } } }

/// Gives each account a model that says its name, a resource and a provider.
#[derive(Clone, Default)]
struct Accounts {
    clouds: Arc<Mutex<BTreeMap<String, Cloud>>>,
    /// The account of each configuration that was made for work.
    made: Ledger,
    lacks_key: Arc<AtomicBool>,
}

impl Accounts {
    fn cloud(&self, account: &str) -> Cloud {
        self.clouds.lock().unwrap().entry(account.to_owned()).or_default().clone()
    }

    /// The same accounts, in a process that has no key for their models.
    fn keyless(&self) -> Self {
        Self { lacks_key: Arc::new(true.into()), ..self.clone() }
    }

    fn builder(&self) -> RuntimeBuilder {
        builder().agent::<Desk>().agent::<Keeper>().configure_runs(self.clone())
    }
}

impl Configuration for Accounts {
    type Choice = (String, Purpose);
    const LABELS: &[&str] = &["account"];

    fn choose(&self, run: &RunLabels<'_>) -> Result<Self::Choice, Error> {
        assert_eq!(run.get("undeclared"), None);
        match run.get("account") {
            Some("faulty") => panic!("a bug in the configuration"),
            Some(account) => Ok((account.to_owned(), run.purpose())),
            None => Err(Error::Setup("the run has no account".to_owned())),
        }
    }

    async fn configure(
        &self,
        builder: RuntimeBuilder,
        (account, purpose): &Self::Choice,
    ) -> Result<RuntimeBuilder, Error> {
        let builder = builder.provider(self.cloud(account));
        if *purpose == Purpose::CleanUp || account == "incomplete" {
            return Ok(builder);
        }
        if self.lacks_key.load(Ordering::SeqCst) {
            return Err(Error::Setup("there is no key".to_owned()));
        }
        // So that runs which start together arrive while this is under way.
        tokio::task::yield_now().await;
        self.made.add(account);
        let builder = if account == "more" { builder.agent::<Worker>() } else { builder };
        Ok(builder.model(model(account.clone())).resource(Account(account.clone())))
    }
}

fn model(account: String) -> ScriptedModel {
    let task = json!({"subagent": "Aide", "description": "test", "prompt": "hi"});
    ScriptedModel::from_fn(move |request| match request.messages {
        [prompt] if prompt.text() == "call" => Answer::call("whose", json!({})),
        [prompt] if prompt.text() == "delegate" => Answer::call("Subagent", task.clone()),
        _ => Answer::text(format!("model of {account}")),
    })
}

fn of(account: &str, id: &str, prompt: &str) -> RunRequest {
    let request = RunRequest::new(prompt).id(id).new_thread(id);
    request.metadata("account", account).metadata("undeclared", "private")
}

/// Leaves the run `r` of the account `a` waiting, and stops its process. Returns the item.
async fn waiting(world: &World, accounts: &Accounts) -> String {
    let runtime = world.open(accounts.builder()).await;
    let mut outcome = runtime.run::<Desk>(of("a", "r", "call")).await.unwrap();
    runtime.shut_down().await;
    assert_eq!(accounts.cloud("a").sandboxes().len(), 1);
    outcome.pending.remove(0).id
}

#[tokio::test]
async fn runs_and_their_subagents_get_what_their_labels_choose_and_share_it() {
    let (world, accounts, unused) = (World::new(), Accounts::default(), Cloud::new());
    let base = accounts.builder().provider(unused.clone()).model(model("nobody".to_owned()));
    let runtime = world.open(base).await;
    let runs = [("a", "1"), ("b", "2"), ("a", "3")];
    let runs = runs.map(|(account, id)| runtime.run::<Desk>(of(account, id, "delegate")));
    let outcomes = futures_util::future::try_join_all(runs).await.unwrap();

    let texts = Vec::from_iter(outcomes.iter().map(|outcome| outcome.text.as_str()));
    assert_eq!(texts, ["model of a", "model of b", "model of a"]);
    assert!(result_texts(&runtime, "2").await[0].contains("model of b"));
    let mut made = accounts.made.lines();
    made.sort();
    assert_eq!(made, ["a", "b"]);
    assert!(unused.calls().is_empty() && !accounts.cloud("b").calls().is_empty());
}

#[tokio::test]
async fn another_process_gives_a_run_the_same_configuration() {
    let (world, accounts) = (World::new(), Accounts::default());
    let item = waiting(&world, &accounts).await;
    let runtime = world.open(accounts.builder()).await;
    let outcome = runtime.approve("r", &item).await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.text, "model of a");
    assert_eq!(result_texts(&runtime, "r").await, ["a"]);
    assert!(accounts.cloud("a").sandboxes().is_empty());
}

#[tokio::test]
async fn a_run_that_cannot_be_configured_is_refused_and_can_be_tried_again() {
    let (world, accounts) = (World::new(), Accounts::default().keyless());
    let runtime = world.open(accounts.builder()).await;
    let refusal = async |request: RunRequest| match runtime.run::<Desk>(request.id("r")).await {
        Err(Error::Setup(why)) => why,
        other => panic!("{other:?}"),
    };
    let labels = BTreeMap::from([("account".to_owned(), "a".to_owned())]);
    assert_eq!(runtime.prepare(&labels).await.unwrap_err().to_string(), "there is no key");
    assert_eq!(refusal(of("a", "r", "hi")).await, "there is no key");

    accounts.lacks_key.store(false, Ordering::SeqCst);
    assert_eq!(refusal(RunRequest::new("hi")).await, "the run has no account");
    assert!(refusal(of("incomplete", "r", "hi")).await.contains("add one with `.resource(…)`"));
    assert!(refusal(of("more", "r", "hi")).await.contains("cannot change which agents"));
    assert!(refusal(of("faulty", "r", "hi")).await.contains("panicked"));
    assert!(matches!(runtime.run_info("r").await, Err(Error::UnknownRun(_))));
    assert_eq!(runtime.run::<Desk>(of("a", "r", "hi")).await.unwrap().text, "model of a");
}

#[tokio::test]
async fn without_the_key_a_run_cannot_go_on_but_is_cancelled_and_cleaned_up() {
    let (world, accounts) = (World::new(), Accounts::default());
    let item = waiting(&world, &accounts).await;
    let keyless = world.open(accounts.keyless().builder()).await;
    assert_eq!(keyless.approve("r", &item).await.unwrap_err().to_string(), "there is no key");
    assert_eq!(keyless.run_info("r").await.unwrap().pending.len(), 1);
    assert_eq!(keyless.cancel("r").await.unwrap().exit, Exit::Cancelled);
    assert!(accounts.cloud("a").sandboxes().is_empty());
}

#[tokio::test]
async fn a_process_without_the_configuration_runs_no_call_and_loses_none() {
    let (world, accounts) = (World::new(), Accounts::default());
    let item = waiting(&world, &accounts).await;
    let keyless = accounts.keyless();
    let runtime = world.open(keyless.builder()).await;
    if on_temporal() {
        // A client's approval reaches the worker, which cannot refuse it.
        let client = world.client(accounts.builder()).await;
        let exit = client.approve("r", &item).await.unwrap().outcome().await.unwrap().exit;
        assert!(matches!(&exit, Exit::Stalled(why) if why.to_string().contains("there is no key")));
    } else {
        runtime.approve("r", &item).await.unwrap_err();
    }
    assert!(result_texts(&runtime, "r").await.is_empty());

    keyless.lacks_key.store(false, Ordering::SeqCst);
    let outcome = runtime.approve("r", &item).await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.exit, Exit::Completed);
    assert_eq!(result_texts(&runtime, "r").await, ["a"]);
}

#[tokio::test]
async fn what_a_deleted_run_kept_is_removed_at_its_own_provider() {
    let (world, accounts) = (World::new(), Accounts::default());
    let runtime = world.open(accounts.builder()).await;
    for account in ["a", "b"] {
        runtime.run::<Keeper>(of(account, account, "hi")).await.unwrap();
        runtime.delete_thread(account).await.unwrap();
    }
    let left = || ["a", "b"].map(|account| accounts.cloud(account).sandboxes().len());
    assert_eq!(left(), [1, 1]);

    let keyless = world.client(accounts.keyless().builder()).await;
    keyless.prune(Prune::thread("a").with_kept(true)).await.unwrap();
    assert_eq!(left(), [0, 1]);
    keyless.remove_kept(&keyless.kept().await.unwrap()[0].id).await.unwrap();
    assert_eq!(left(), [0, 0]);
}

#[tokio::test]
async fn the_64_choices_that_were_used_last_are_cached() {
    let (world, accounts) = (World::new(), Accounts::default());
    let runtime = world.client(accounts.builder()).await;
    for account in (0..64).chain([0, 64, 0, 2, 1]) {
        runtime.prepare(&[("account".to_owned(), account.to_string())].into()).await.unwrap();
    }
    assert_eq!(accounts.made.lines()[63..], ["63", "64", "1"]);
}

struct ByNamespace;

impl Configuration for ByNamespace {
    type Choice = String;

    fn choose(&self, run: &RunLabels<'_>) -> Result<String, Error> {
        Ok(run.namespace().to_owned())
    }

    async fn configure(
        &self,
        builder: RuntimeBuilder,
        namespace: &String,
    ) -> Result<RuntimeBuilder, Error> {
        Ok(builder.model(model(namespace.clone())))
    }
}

#[tokio::test]
async fn a_later_configuration_adds_to_an_earlier_one() {
    let (world, accounts) = (World::new(), Accounts::default());
    let runtime = world.open(accounts.builder().configure_runs(ByNamespace)).await;
    let outcome = runtime.run::<Desk>(of("a", "r", "call")).await.unwrap();
    runtime.approve("r", &outcome.pending[0].id).await.unwrap();
    until(async || runtime.run_info("r").await.unwrap().status.has_ended()).await;
    assert_eq!(runtime.run_info("r").await.unwrap().text, format!("model of {}", world.name));
    assert_eq!(result_texts(&runtime, "r").await, ["a"]);
}
