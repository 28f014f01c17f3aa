//! The built-in file tools, in runs.

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::sandbox::{FileEntry, VirtualFiles};
use zeitlich_tests::result_texts;

use super::storage::Storage;
use crate::stage::*;

subagent! {
    /// Helps with the files.
    Aide { system: "", tools: [FileRead, FileWrite], subagents: [Aide], sandbox: inherit }
}

agent! {
    Clerk {
        system: "",
        tools: [FileRead, FileWrite, FileEdit, Glob, Grep, wait_at_gate],
        subagents: [Aide],
        sandbox: VirtualFiles,
    }
}

fn read(path: &str) -> Act {
    call("FileRead", json!({"path": path}))
}

fn write(path: &str, content: &str) -> Act {
    call("FileWrite", json!({"path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> Act {
    call("FileEdit", json!({"path": path, "old_string": old, "new_string": new}))
}

fn glob() -> Act {
    call("Glob", json!({"pattern": "**"}))
}

fn builder(stage: &Stage, storage: &Storage) -> zeitlich::RuntimeBuilder {
    stage.builder().agent::<Clerk>().provider(VirtualFiles::new(storage.clone()))
}

/// The results of a run for the tenant `ada`.
async fn results_of(storage: &Storage, acts: impl IntoIterator<Item = Act>) -> Vec<String> {
    let stage = Stage::new();
    let runtime = stage.world.open(builder(&stage, storage)).await;
    let outcome = runtime.run::<Clerk>(play("r", acts).context(&"ada")).await.unwrap();
    assert_eq!(outcome.exit, Exit::Completed);
    result_texts(&runtime, "r").await
}

#[tokio::test]
async fn two_tenants_at_once_each_see_only_their_own() {
    let (stage, storage) = (Stage::new(), Storage::default());
    let runtime = stage.world.open(builder(&stage, &storage)).await;
    let mut runs = Vec::new();
    for (tenant, other) in [("ada", "bob"), ("bob", "ada")] {
        storage.put(tenant, &format!("/{tenant}.md"), "private");
        let (mine, theirs) = (write("n/note", tenant), read(&format!("{other}.md")));
        let acts = [mine, wait(), edit("/n/note", tenant, &tenant.to_uppercase()), glob(), theirs];
        runs.push(runtime.start::<Clerk>(play(tenant, acts).context(&tenant)).await.unwrap());
    }
    stage.gate.reached_by(2).await;
    stage.gate.open();
    for (run, tenant) in runs.into_iter().zip(["ada", "bob"]) {
        run.outcome().await.unwrap();
        let results = result_texts(&runtime, tenant).await;
        assert_eq!(results[3], format!("{tenant}.md\nn/note"));
        assert!(results[4].contains("it does not exist"), "{results:?}");
        let kept = [format!("/{tenant}.md=private"), format!("n/note={}", tenant.to_uppercase())];
        assert_eq!(storage.of(tenant), kept);
    }
}

#[tokio::test]
async fn subagents_inherit_the_files() {
    let storage = Storage::default();
    let nested = ask("Aide", [write("deep", "2")]);
    let acts = [ask("Aide", [write("near", "1"), nested]), read("near"), read("deep")];
    assert_eq!(results_of(&storage, acts).await[1..], ["1\t1", "1\t2"]);
    assert_eq!(storage.of("ada"), ["deep=2", "near=1"]);
}

#[tokio::test]
async fn initial_files_and_a_resumed_run_go_to_the_runs_tenant() {
    let (stage, storage) = (Stage::new(), Storage::default());
    let request = play("r", [wait(), edit("seed", "old", "new")]).context(&"ada");
    let request = request.sandbox_options(SandboxOptions::new().file("seed", "old"));
    let reached = async || stage.gate.arrivals() > 0;
    stage.world.crash::<Clerk>(builder(&stage, &storage), request, reached).await;
    stage.gate.open();
    let runtime = stage.world.open(builder(&stage, &storage)).await;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!(storage.of("ada"), ["seed=new"]);
}

#[tokio::test]
async fn a_search_lists_once_and_loads_only_what_it_must() {
    let storage = Storage::default();
    for number in 0..200 {
        storage.put("ada", &format!("d{number}/e/file"), "needle");
    }
    let grep = call("Grep", json!({"pattern": "needle", "path": "d7"}));
    let results = results_of(&storage, [glob(), grep]).await;
    assert_eq!(results[1], "d7/e/file:1:needle");
    assert_eq!(storage.table().log, ["list", "list", "read d7/e/file"]);
}

#[tokio::test]
async fn an_inline_file_is_read_only_and_never_reaches_the_resolver() {
    let storage = Storage::default();
    storage.table().inline.push(FileEntry::inline("rules.md", "be kind"));
    let acts = [write("rules.md", ""), edit("rules.md", "kind", "rude"), read("rules.md")];
    let refusal = "!cannot write `rules.md`: `rules.md` is read-only";
    assert_eq!(results_of(&storage, acts).await, [refusal, refusal, "1\tbe kind"]);
    assert_eq!(storage.table().log, ["list"; 3]);
}

#[tokio::test]
async fn awkward_paths_reach_the_resolver_plain_or_not_at_all() {
    let storage = Storage::default();
    let names = [" a b ", "$(x);'\"", "%2F?#", "-rf", "..a", "a\\b", "日本"];
    let long = "n/".repeat(3000) + "n";
    let refused = [
        ("../bob/file", "outside the workspace"),
        ("/../file", "outside the workspace"),
        ("", "it is a directory"),
        ("new/", "it is a directory"),
        ("d", "it is a directory"),
        ("d/-rf/below", "one of its parents is a file"),
        ("a\0b", "NUL"),
        (&long, "too long"),
    ];
    let good = names.map(|name| write(&format!("//./x/../d/{name}"), "t"));
    let bad = refused.map(|(path, _)| write(path, "t"));
    let results = results_of(&storage, good.into_iter().chain(bad)).await;
    for (result, (_, why)) in results[names.len()..].iter().zip(refused) {
        assert!(result.starts_with('!') && result.contains(why), "{result}");
    }
    assert_eq!(storage.of("ada"), names.map(|name| format!("d/{name}=t")));
}

#[tokio::test]
async fn the_resolvers_error_is_the_calls_and_the_run_goes_on() {
    let storage = Storage::default();
    storage.table().failing = "create a";
    let results = results_of(&storage, [write("a", "1"), write("b", "2")]).await;
    assert_eq!(results[0], "!cannot write `a`: the database is down");
    assert_eq!(storage.of("ada"), ["b=2"]);
}

#[tokio::test]
async fn the_resources_of_skills_are_there_read_only() {
    use zeitlich::skill::{Skill, Skills};

    let (stage, storage) = (Stage::new(), Storage::default());
    let skills = Skills::new([
        Skill::new("forms", "Fills forms.", "See the list.").resource("list.md", "A1")
    ]);
    let runtime =
        stage.world.open(builder(&stage, &storage).skills::<Clerk>(skills.unwrap())).await;
    let acts = [read(".skills/forms/list.md"), write(".skills/forms/list.md", "x")];
    runtime.run::<Clerk>(play("r", acts).context(&"ada")).await.unwrap();
    let results = result_texts(&runtime, "r").await;
    assert!(results[0].ends_with("A1") && results[1].contains("read-only"), "{results:?}");
}
