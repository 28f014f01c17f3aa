//! What goes with a thread or with age, and what must not.

use zeitlich::sandbox::SandboxError;
use zeitlich::testing::{Clock, Operation};
use zeitlich::{ThreadFilter, ThreadId};
use zeitlich_tests::{results, until};

use super::*;

#[tokio::test]
async fn old_runs_go_and_so_do_the_threads_that_have_had_none_since() {
    let (stage, clock, day) = (Stage::new(), Clock::new(), Duration::from_secs(86_400));
    let builder = stage.builder().agent::<Lead>().provider(Host::new()).clock(&clock);
    let runtime = stage.world.open(builder).await;
    let neighbour = runtime.namespace(&format!("{}-other", stage.world.name));
    neighbour.run::<Lead>(play("old", [])).await.unwrap();
    runtime.start::<Lead>(play("open", [wait()])).await.unwrap();
    runtime.run::<Lead>(play("old", [])).await.unwrap();
    runtime.run::<Lead>(play("chat", [ask("Scribe", [])])).await.unwrap();
    let child = children(&runtime, "chat").await.remove(0);
    clock.advance(2 * day);
    runtime.run::<Lead>(play("new", []).continue_thread("chat")).await.unwrap();

    assert!(runtime.prune(Prune::older_than(Duration::MAX)).await.unwrap().runs.is_empty());
    for (dry_run, left) in [(true, &["open", "old", "chat", "new"][..]), (false, &["open", "new"])]
    {
        let pruned = runtime.prune(Prune::older_than(day).dry_run(dry_run)).await.unwrap();
        assert_eq!(
            (pruned.threads, pruned.runs),
            (vec!["old".into()], vec!["old".into(), "chat".into()])
        );
        assert_eq!(run_ids(&runtime).await, left);
    }
    assert_eq!(
        zeitlich_tests::thread_ids(&runtime, ThreadFilter::new()).await,
        ["chat", "open"].map(ThreadId::from)
    );
    refused(runtime.run_info(child.run_id).await, "there is no run");
    let again = play("old", [ask_on("Scribe", 0, [])]).continue_thread("chat");
    runtime.run::<Lead>(again).await.unwrap();
    assert_eq!(
        runtime.thread(child.thread_id).await.unwrap().messages.last().unwrap().text(),
        "done"
    );
    assert!(!results(&runtime, "chat").await[1].is_error);

    runtime.prune(everything()).await.unwrap();
    assert_eq!(run_ids(&runtime).await, ["open"]);
    assert_eq!(run_ids(&neighbour).await, ["old"]);
    stage.gate.open();
    until(async || runtime.run_info("open").await.unwrap().text == "done").await;
}

#[tokio::test]
async fn a_subagents_thread_stays_while_any_fork_names_it() {
    let mut random = fastrand::Rng::with_seed(8);
    let (_stage, host, runtime) = start().await;
    runtime.run::<Lead>(play("0", [ask("Scribe", [mark("a")])])).await.unwrap();
    let mut threads = vec!["0".to_owned()];
    for id in (1..zeitlich_tests::sample(vec![(); 16], 5, 0).len()).map(|id| id.to_string()) {
        let source = random.choice(&threads).unwrap();
        let earlier = random.usize(..children(&runtime, source).await.len());
        let request = play(&id, [ask_on("Scribe", earlier, [])]).fork_thread(source);
        runtime.run::<Lead>(request).await.unwrap();
        assert!(results(&runtime, &id).await.iter().all(|it| !it.is_error), "{id}");
        threads.push(id);
        if threads.len() > 2 {
            let gone = threads.remove(random.usize(..threads.len()));
            let foreseen = runtime.prune(Prune::thread(&gone).dry_run(true)).await.unwrap();
            let before = host.snapshots().len();
            runtime.delete_thread(gone).await.unwrap();
            assert_eq!(foreseen.kept.len(), before - host.snapshots().len());
        }
    }
    let named = children(&runtime, &threads[0]).await;
    let foreseen = runtime.prune(everything().dry_run(true)).await.unwrap();
    assert_eq!(foreseen.kept.len(), host.snapshots().len());
    runtime.prune(everything()).await.unwrap();
    assert_eq!(Alive::at(&host), Alive::NOTHING);
    for child in named {
        refused(runtime.thread(child.thread_id).await, "there is no thread");
    }
}

#[tokio::test]
async fn a_subagents_thread_is_busy_while_its_owner_is() {
    let (stage, _, runtime) = start().await;
    runtime.start::<Lead>(play("r", [ask("Scribe", []), wait()])).await.unwrap();
    stage.gate.reached_by(1).await;
    let child = children(&runtime, "r").await.remove(0);
    refused(runtime.delete_thread(child.thread_id).await, "belongs to the run `r`");
    runtime.cancel("r").await.unwrap();
}

#[tokio::test]
async fn a_repeat_finishes_a_delete_that_was_cut_short() {
    let (_stage, host, runtime) = start().await;
    runtime.run::<Lead>(play("r", [ask("Scribe", [mark("a")]), ask("Hoarder", [])])).await.unwrap();
    let delete = || runtime.prune(Prune::thread("r").with_kept(true));
    host.fail(Operation::Destroy, 2, SandboxError::other("the provider is away"));
    host.hang_after(Operation::DeleteSnapshot);
    tokio::select! {
        ended = delete() => panic!("{ended:?}"),
        () = until(async || host.snapshots().len() == 1) => {}
    }
    assert_eq!(runtime.kept().await.unwrap().len(), 3);

    let second = delete().await.unwrap();
    assert_eq!(
        (second.kept.len(), second.failures[0].1.to_string()),
        (2, "the provider is away".into())
    );
    assert_eq!(delete().await.unwrap().kept.len(), 1);
    assert_eq!(Alive::at(&host), Alive::NOTHING);
    refused(delete().await, "there is no thread");
}

#[tokio::test]
async fn a_run_never_stands_for_the_messages_that_took_its_place() {
    let (_stage, _, runtime) = start().await;
    runtime.run::<Chat>(play("a", [mark("1"), mark("2")])).await.unwrap();
    runtime.run::<Chat>(play("b", []).continue_thread("a")).await.unwrap();
    for (length, id) in [(3, "c"), (8, "d")] {
        runtime.truncate_thread("a", length).await.unwrap();
        runtime.run::<Chat>(play(id, [mark("3"), mark("4")]).continue_thread("a")).await.unwrap();
    }
    for (run, range) in [("a", 0..3), ("b", 3..3), ("c", 3..8), ("d", 8..14)] {
        assert_eq!(runtime.run_info(run).await.unwrap().messages, range);
    }
    let fork = |run, turn| runtime.run::<Chat>(play("fork", []).fork_run(run, turn).inexact(true));
    refused(fork("a", 2).await, "no turn 2; choose one from 0 to 1");
    refused(fork("b", 0).await, "cut from its thread");
    fork("a", 1).await.unwrap();

    runtime.delete_thread("a").await.unwrap();
    assert_eq!(run_ids(&runtime).await, ["fork"]);
}

#[tokio::test]
async fn a_page_before_a_pruned_run_is_an_error_and_not_the_end_of_the_list() {
    let (stage, _, runtime) = start().await;
    runtime.start::<Lead>(play("open", [wait()])).await.unwrap();
    runtime.run::<Lead>(play("ended", [])).await.unwrap();
    let next_page = RunFilter::new().before("ended");
    assert_eq!(runtime.runs(next_page.clone()).await.unwrap().len(), 1);
    assert!(runtime.runs(RunFilter::new().before("open")).await.unwrap().is_empty());

    runtime.delete_thread("ended").await.unwrap();
    let page = runtime.runs(next_page).await;
    assert!(matches!(&page, Err(Error::UnknownRun(run)) if run.as_str() == "ended"), "{page:?}");
    stage.gate.open();
}
