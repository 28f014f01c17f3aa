use zeitlich::TaskStatus;

use super::*;

agent! { Planner { system: "", tools: [TaskCreate, TaskGet, TaskList, TaskUpdate, count], state: Count } }

fn task(subject: &str) -> Act {
    call("TaskCreate", json!({"subject": subject, "description": "details"}))
}

#[tokio::test]
async fn tasks_are_linked_both_ways_and_stay_with_the_thread() {
    let set = Set::new();
    let runtime = set.open::<Planner>().await;
    let acts = [
        together([task("a"), task("b"), task("c"), bare("count"), task(" ")]),
        call(
            "TaskUpdate",
            json!({"task_id": "2", "add_blocked_by": ["1", "1"], "add_blocks": ["3"]}),
        ),
        call("TaskUpdate", json!({"task_id": "1", "status": "completed", "add_blocked_by": ["3"]})),
        call("TaskUpdate", json!({"task_id": "1", "status": "completed", "add_blocks": ["9"]})),
    ];
    runtime.run::<Planner>(play("r", acts)).await.unwrap();
    let results = result_texts(&runtime, "r").await;
    assert_eq!(
        results[..5],
        [
            "created the task 1",
            "created the task 2",
            "created the task 3",
            "1",
            "!the task has a blank `subject`"
        ]
    );
    assert!(
        results[6].contains("would wait for itself") && results[7].contains("no task `9`"),
        "{results:?}"
    );
    let thread = runtime.thread("r").await.unwrap();
    let links =
        thread.tasks.iter().map(|it| (it.blocked_by.concat(), it.blocks.concat(), it.status));
    let expected = [("", "2"), ("1", "3"), ("2", "")]
        .map(|(by, blocks)| (by.into(), blocks.into(), TaskStatus::Pending));
    assert_eq!((Vec::from_iter(links), thread.state::<Count>().unwrap().0), (expected.into(), 1));

    let acts = [
        call("TaskUpdate", json!({"task_id": "1", "status": "completed"})),
        bare("TaskList"),
        call("TaskGet", json!({"task_id": "3"})),
    ];
    runtime.run::<Planner>(play("f", acts).fork_thread("r")).await.unwrap();
    let results = result_texts(&runtime, "f").await;
    let [list, third] = [9, 10].map(|at| serde_json::from_str::<Value>(&results[at]).unwrap());
    assert_eq!(
        (&list[1]["blocked_by"], &list[2]["blocked_by"], &third["subject"]),
        (&json!([]), &json!(["2"]), &json!("c"))
    );
    assert_eq!(runtime.thread("r").await.unwrap().tasks[0].status, TaskStatus::Pending);
}
