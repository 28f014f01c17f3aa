//! A run's workflows go with it.

use serde_json::json;
use zeitlich::Prune;
use zeitlich_tests::until;

use super::server::text;
use super::*;

/// Every execution of these workflows.
async fn executions(workflows: Vec<Workflow>) -> Vec<(Workflow, String)> {
    let mut all = Vec::new();
    for workflow in workflows {
        workflow.ending().await;
        for history in workflow.histories().await {
            let id = text(&history.start()["originalExecutionRunId"]);
            all.push((Workflow { id: workflow.id.clone() }, id));
        }
    }
    all
}

async fn exists((workflow, id): &(Workflow, String)) -> bool {
    let output = workflow.try_command(&["describe", "--run-id", id]).await;
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() || said.contains("not found"), "{said}");
    output.status.success()
}

async fn start_plainly(site: &Site, run: &str, acts: Vec<Act>) -> serde_json::Value {
    let input = json!({"prompt": script(acts), "thread_id": run}).to_string();
    let queue = &site.stage.world.name;
    let arguments = ["execute", "--type", "Lead", "--task-queue", queue, "--input", &input];
    site.workflow(run).command(&arguments).await
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn every_history_of_a_deleted_or_pruned_run_goes_and_no_other() {
    for prune in [Prune::thread("r"), Prune::older_than(Duration::ZERO)] {
        let site = Site::new();
        let runtime = site.open(site.builder(), site.settings().history_limit(30)).await;
        let acts = vec![echoing(1), echoing(2), ask("Helper", []), say("private")];
        assert_eq!(start_plainly(&site, "r", acts.clone()).await["result"]["text"], "private");
        let mut all = executions(site.children(&runtime).await).await;
        all.extend(executions(vec![site.workflow("r")]).await);
        // The same request again is a workflow of its own, which has the prompt and the answer too.
        start_plainly(&site, "r", acts).await;
        all.extend(executions(vec![site.workflow("r")]).await);
        assert!(all.len() > 3);
        runtime.start::<Lead>(play("open", [wait()])).await.unwrap();
        site.stage.gate.reached_by(1).await;

        runtime.prune(prune.clone().dry_run(true)).await.unwrap();
        runtime.prune(prune).await.unwrap();
        for execution in &all {
            until(async || !exists(execution).await).await;
        }
        assert_eq!(
            site.workflow("open").info().await["status"],
            "WORKFLOW_EXECUTION_STATUS_RUNNING"
        );
    }
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn the_id_of_a_deleted_run_is_free_at_once() {
    let site = Site::new();
    let runtime = site.worker().await;
    for id in ["r", r#"it's "odd" \"#] {
        for answer in ["first", "second"] {
            assert_eq!(runtime.run::<Lead>(play(id, [say(answer)])).await.unwrap().text, answer);
            runtime.delete_thread(id).await.unwrap();
        }
        assert_eq!(start_plainly(&site, id, vec![say("third")]).await["result"]["text"], "third");
    }
}
