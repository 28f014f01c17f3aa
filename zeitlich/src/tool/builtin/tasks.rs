//! The tools with which an agent keeps a list of tasks in its thread's state.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::tool;
use crate::tool::{Tasks, ToolError};
use crate::types::{Task, TaskStatus};
use crate::util::text::excerpt;

const MAX_TASKS: usize = 1000;
const MAX_TASK_BYTES: usize = 20_000;

/// Adds a pending task to your list, and gives its id. Use the list to plan work of several steps.
#[tool(idempotent)]
pub async fn TaskCreate(
    tasks: &mut Tasks,
    /// What is to be done, in a few words.
    subject: String,
    /// The details.
    description: String,
    /// What to show while it is in progress, such as "Running the tests".
    active_form: Option<String>,
    /// Anything else to remember with it.
    metadata: Option<BTreeMap<String, Value>>,
) -> Result<String, ToolError> {
    let mut list = tasks.list();
    let last = list.iter().filter_map(|task| task.id.parse::<u64>().ok()).max().unwrap_or_default();
    let id = last.saturating_add(1).to_string();
    let metadata = metadata.unwrap_or_default();
    let task =
        Task { id: id.clone(), subject, description, active_form, metadata, ..Task::default() };
    let problem = match json!(task) {
        _ if task.subject.trim().is_empty() => Some("has a blank `subject`".to_owned()),
        _ if list.len() >= MAX_TASKS => Some(format!("does not fit: a list holds {MAX_TASKS}")),
        json if json.to_string().len() > MAX_TASK_BYTES => {
            Some(format!("is over {MAX_TASK_BYTES} bytes; shorten it"))
        }
        json => crate::util::json::too_deep(&json),
    };
    if let Some(problem) = problem {
        return Err(ToolError::new(format_args!("the task {problem}")));
    }
    list.push(task);
    tasks.replace(list);
    Ok(format!("created the task {id}"))
}

/// Gives one task with all its details.
#[tool(idempotent)]
pub async fn TaskGet(
    tasks: &Tasks,
    /// The task's id.
    task_id: String,
) -> Result<Task, ToolError> {
    let mut list = tasks.list();
    Ok(list.swap_remove(find(&list, &task_id)?))
}

/// Lists your tasks, each with its status and the unfinished ones that it waits for.
#[tool(idempotent)]
pub async fn TaskList(tasks: &Tasks) -> Value {
    let list = tasks.list();
    let open = list.iter().filter(|task| task.status != TaskStatus::Completed);
    let open: BTreeSet<_> = open.map(|task| &task.id).collect();
    let row = |task: &Task| {
        let blocked_by: Vec<_> = task.blocked_by.iter().filter(|id| open.contains(id)).collect();
        json!({"id": task.id, "subject": task.subject, "status": task.status, "blocked_by": blocked_by})
    };
    list.iter().map(row).collect()
}

/// Changes a task's status, or links it to others. Set `in_progress` when you begin one, and
/// `completed` as soon as it is done.
#[tool(idempotent)]
pub async fn TaskUpdate(
    tasks: &mut Tasks,
    /// The task's id.
    task_id: String,
    /// Its new status.
    status: Option<TaskStatus>,
    /// The ids of tasks that must be done before it.
    add_blocked_by: Option<Vec<String>>,
    /// The ids of tasks that must wait for it.
    add_blocks: Option<Vec<String>>,
) -> Result<Task, ToolError> {
    let mut list = tasks.list();
    let at = find(&list, &task_id)?;
    list[at].status = status.unwrap_or(list[at].status);
    let before = add_blocked_by.unwrap_or_default();
    let after = add_blocks.unwrap_or_default();
    let mut seen = BTreeSet::new();
    let links = before.iter().map(|it| (it, &task_id)).chain(after.iter().map(|it| (&task_id, it)));
    for (first, second) in links.filter(|link| seen.insert(*link)) {
        let blocker = find(&list, first)?;
        let blocked = find(&list, second)?;
        if !list[blocker].blocks.contains(second) {
            list[blocker].blocks.push(second.clone());
            list[blocked].blocked_by.push(first.clone());
        }
    }
    // Every new link has this task at one end, so any new circle goes through it.
    if !seen.is_empty() && waits_for_itself(&list, &list[at]) {
        return Err(ToolError::new(format_args!(
            "nothing was changed: the task {task_id} would wait for itself"
        )));
    }
    let task = list[at].clone();
    tasks.replace(list);
    Ok(task)
}

fn waits_for_itself(list: &[Task], task: &Task) -> bool {
    let mut unseen: BTreeMap<_, _> =
        list.iter().map(|it| (it.id.as_str(), &it.blocked_by)).collect();
    let mut next = Vec::from_iter(task.blocked_by.iter().map(String::as_str));
    while let Some(id) = next.pop() {
        if id == task.id {
            return true;
        }
        next.extend(unseen.remove(id).into_iter().flatten().map(String::as_str));
    }
    false
}

fn find(list: &[Task], id: &str) -> Result<usize, ToolError> {
    list.iter().position(|task| task.id == id).ok_or_else(|| {
        ToolError::new(format_args!(
            "there is no task `{}`; TaskList gives the ids",
            excerpt(id, 100)
        ))
    })
}
