//! A fork has the state, the tasks and the files of its turn, or is refused.

use zeitlich::RequestErrorKind;
use zeitlich::tool::builtin::TaskCreate;

use super::*;

subagent! {
    /// Counts.
    Clerk { system: "", tools: [count], state: Count, thread: continue }
}

agent! {
    Counter {
        system: "",
        tools: [count, TaskCreate, leave_mark],
        subagents: [Clerk],
        state: Count,
        sandbox: Lab { mode: continue },
    }
}

fn task(subject: &str) -> Act {
    call("TaskCreate", json!({"subject": subject, "description": "-"}))
}

async fn state(runtime: &Runtime, thread: &str) -> (u32, usize) {
    let thread = runtime.thread(thread).await.unwrap();
    (thread.state::<Count>().unwrap().0, thread.tasks.len())
}

#[tokio::test]
async fn a_fork_has_the_state_and_the_tasks_of_its_turn() {
    let set = Set::new();
    let runtime = set.open::<Counter>().await;
    let acts =
        [bare("count"), task("early"), together([bare("count"), task("late"), bare("count")])];
    runtime.run::<Counter>(play("r", acts)).await.unwrap();
    runtime.run::<Counter>(play("next", [bare("count")]).thread("r")).await.unwrap();
    for (turn, expected) in (0..).zip([(0, 0), (1, 0), (1, 1), (3, 2), (3, 2)]) {
        let id = format!("f{turn}");
        runtime.run::<Counter>(play(&id, []).fork_run("r", turn)).await.unwrap();
        assert_eq!(state(&runtime, &id).await, expected, "turn {turn}");
    }
    assert_eq!(state(&runtime, "r").await, (4, 2));
    let point = runtime.run_info("f2").await.unwrap().forked_from.unwrap();
    assert_eq!((point.run_id.as_str(), point.turn), ("r", 2));

    runtime.delete_thread("r").await.unwrap();
    runtime.run::<Counter>(play("g", [bare("count")]).fork_thread_at("f3", 3)).await.unwrap();
    assert_eq!(state(&runtime, "g").await, (2, 0));
}

#[tokio::test]
async fn a_fork_whose_files_have_changed_since_is_refused_unless_it_may_be_inexact() {
    let set = Set::new();
    let runtime = set.open::<Counter>().await;
    runtime.run::<Counter>(play("r", [mark("a"), mark("b"), bare("count")])).await.unwrap();
    let fork = |id, turn| play(id, [mark("x")]).fork_run("r", turn);

    let Err(Error::Request(refusal)) = runtime.run::<Counter>(fork("f", 1)).await else {
        panic!("the files of turn 1 are gone");
    };
    assert_eq!(refusal.kind(), RequestErrorKind::InexactFork);
    assert!(
        refusal.message().contains("checkpoint: every_turn")
            && refusal.message().contains("`inexact`")
    );

    for (id, request, is_told) in
        [("f", fork("f", 1).inexact(true), true), ("g", fork("g", 2), false)]
    {
        runtime.run::<Counter>(request).await.unwrap();
        let messages = runtime.thread(id).await.unwrap().messages;
        assert_eq!(messages.iter().any(|it| it.text().contains("from after this point")), is_told);
        assert_eq!(sights(&runtime, id).await, "[a b]");
    }
}

#[tokio::test]
async fn a_fork_s_subagent_knows_nothing_of_the_source_s_later_calls() {
    let set = Set::new();
    let runtime = set.open::<Counter>().await;
    let acts = [ask("Clerk", [bare("count")]), ask_on("Clerk", 0, [bare("count"), bare("count")])];
    runtime.run::<Counter>(play("r", acts)).await.unwrap();
    let fork = play("f", [ask_on("Clerk", 0, [bare("count")])]).fork_run("r", 1);
    runtime.run::<Counter>(fork).await.unwrap();
    let clerk = children(&runtime, "f").await.pop().unwrap().thread_id;
    assert_eq!(result_texts(&runtime, clerk).await, ["1", "2"]);
}
