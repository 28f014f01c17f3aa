//! What Temporal's own tools show of a run.

use std::collections::BTreeSet;

use super::*;

subagent! {
    /// Is paused between calls.
    Paused { system: "", thread: continue, sandbox: Lab { continuation: continue } }
}

subagent! {
    /// Is saved between calls.
    Saved { system: "", thread: continue, sandbox: Lab { continuation: snapshot } }
}

subagent! {
    /// Works in a copy of its parent's sandbox.
    Copier { system: "", sandbox: Lab { source: inherit, continuation: fork } }
}

agent! { Tourist { system: "", subagents: [Paused, Saved, Copier], sandbox: Lab } }

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_run_is_a_workflow_of_its_agents_type_with_an_activity_for_each_call() {
    let site = Site::new();
    let runtime = site.worker().await.any_namespace("");
    let id = &site.stage.world.name;
    runtime.run::<Lead>(play(id, [echoing("a")])).await.unwrap();

    let workflow = Workflow { id: id.clone() };
    assert_eq!(workflow.ending().await, "COMPLETED");
    assert_eq!(workflow.info().await["type"]["name"], "Lead");
    let history = workflow.history().await;
    assert_eq!(history.activities(), ["StartRun", "CallModel", "CallTool", "CallModel"]);
    assert_eq!(history.summaries(), [&format!("thread {id}"), "start", "turn 1", "echo", "turn 2"]);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn sandbox_activities_have_the_names_of_the_providers_table() {
    let site = Site::new();
    let runtime = site.open(site.builder().agent::<Tourist>(), site.settings()).await;
    let twice = |name, first| vec![ask(name, []), ask_on(name, first, [])];
    let acts = [twice("Paused", 0), twice("Saved", 2), vec![ask("Copier", [])]].concat();
    assert_eq!(runtime.run::<Tourist>(play("r", acts)).await.unwrap().exit, Exit::Completed);

    let mut names = BTreeSet::from_iter(site.workflow("r").history().await.activities());
    for child in site.children(&runtime).await {
        names.extend(child.history().await.activities());
    }
    names.retain(|name| !["StartRun", "CallModel", "CallSubagent"].contains(&name.as_str()));
    assert!(names.contains("labTouristCreateSandbox"), "{names:?}");
    for row in Lab::activities() {
        let scopes = ["Tourist", "Paused", "Saved", "Copier"];
        let used = scopes.iter().filter(|agent| names.remove(&row.name(agent))).count();
        assert!(used > 0, "{row:?}");
    }
    assert_eq!(names, BTreeSet::new());
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn subagents_are_child_workflows_and_failures_have_their_real_messages() {
    let site = Site::new();
    let runtime = site.worker().await;
    let acts = [ask("Helper", []), ask("Helper", [Act::Fail]), Act::Fail];
    runtime.run::<Lead>(play("r", acts)).await.unwrap();

    let (root, children) = (site.workflow("r"), site.children(&runtime).await);
    let info = children[0].info().await;
    assert_eq!(info["type"]["name"], "Helper");
    assert_eq!(info["parentExecution"]["workflowId"], root.id);
    assert_eq!(children[0].ending().await, "COMPLETED");
    for failed in [&root, &children[1]] {
        assert_eq!(failed.ending().await, "FAILED");
        assert_eq!(failed.history().await.failure(), "rejected");
    }
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_cancelled_run_and_its_children_are_shown_as_cancelled() {
    let site = Site::new();
    let runtime = site.worker().await;
    runtime.start::<Lead>(play("r", [ask("Helper", [wait()])])).await.unwrap();
    site.stage.gate.reached_by(1).await;
    runtime.cancel("r").await.unwrap();

    assert_eq!(site.workflow("r").ending().await, "CANCELED");
    assert_eq!(site.children(&runtime).await[0].ending().await, "CANCELED");
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_history_holds_no_text_of_a_run_that_a_client_started() {
    let site = Site::new();
    let runtime = site.worker().await;
    let acts =
        [echoing("private"), ask("Helper", [mark("private"), say("private")]), say("private")];
    let request = play("r", acts).metadata("private", "private").context(&"private");
    runtime.run::<Lead>(request).await.unwrap();
    let options = SandboxOptions::new().env("KEY", "private");
    let boxed = site
        .open(site.builder().agent::<Tourist>(), site.settings().task_queue(site.workflow("q").id))
        .await;
    boxed.run::<Tourist>(play("s", [say("private")]).sandbox_options(options)).await.unwrap();

    let child = site.children(&runtime).await.remove(0);
    for workflow in [site.workflow("r"), child, site.workflow("s")] {
        assert_eq!(workflow.ending().await, "COMPLETED");
        let text = workflow.history().await.plain_text();
        assert!(text.contains("completed") && !text.contains("private"), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn search_attributes_come_from_metadata_and_are_inherited_unless_that_is_turned_off() {
    let site = Site::new();
    let settings = site.settings().search_attribute("Customer", "customer").history_limit(30);
    let runtime = site.open(site.builder(), settings.without_search_attributes::<Hasty>()).await;
    let acts = [echoing(1), echoing(2), ask("Helper", []), ask("Hasty", [])];
    runtime.run::<Lead>(play("r", acts).metadata("customer", "acme")).await.unwrap();
    runtime.run::<Lead>(play("s", [])).await.unwrap();

    let (root, children) = (site.workflow("r"), site.children(&runtime).await);
    assert!(root.histories().await.len() > 1);
    assert_eq!(root.customer().await.as_deref(), Some("acme"));
    assert_eq!(children[0].customer().await.as_deref(), Some("acme"));
    assert_eq!(children[1].customer().await, None);
    assert_eq!(site.workflow("s").customer().await, None);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn an_unknown_search_attribute_is_named_and_the_run_waits_to_be_resumed() {
    let site = Site::new();
    let mistaken = site.settings().search_attribute("Costumer", "customer").client_only();
    let client = site.open(site.builder(), mistaken).await;
    let error = client.start::<Lead>(play("r", []).metadata("customer", "acme")).await.unwrap_err();
    assert!(error.to_string().contains("Costumer"), "{error}");

    let resumed = site.worker().await.resume("r").await.unwrap();
    assert_eq!(resumed.outcome().await.unwrap().exit, Exit::Completed);
}
