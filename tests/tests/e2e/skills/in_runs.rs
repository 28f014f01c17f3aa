//! What a model sees of skills, and where their resources go.

use std::fs;

use serde_json::{Value, json};
use zeitlich::RuntimeBuilder;
use zeitlich::agent::Agent;
use zeitlich::message::Message;
use zeitlich::prelude::*;
use zeitlich::sandbox::Setup;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::{World, builder, result_texts};

use super::assert_refused;

agent!(Bare { system: "You talk." });
agent!(Guest { system: "You visit.", sandbox: Workspace });
agent! {
    Owner {
        system: "You own.",
        tools: [Bash],
        subagents: [Heir],
        sandbox: Local { mode: continue, shutdown: keep },
    }
}
subagent! {
    /// Helps.
    Heir { system: "You inherit.", tools: [Bash], sandbox: inherit }
}

fn tea() -> Skills {
    let tea = Skill::new("tea", "Brews\ntea.", "Boil water.");
    Skills::new([tea.resource("bin/brew.sh", "echo brewed").resource("leaf.bin", [0, 1])]).unwrap()
}

fn one(name: &str, content: impl Into<Vec<u8>>) -> Skills {
    Skills::new([Skill::new(name, "About it.", "Do it.").resource("file", content)]).unwrap()
}

fn read(arguments: Value) -> Answer {
    Answer::call("ReadSkill", arguments)
}

fn bash(command: &str) -> Answer {
    Answer::call("Bash", json!({ "command": command }))
}

/// The results of a run in which the model makes these calls.
async fn results<A: Agent>(
    world: &World,
    builder: RuntimeBuilder,
    calls: impl IntoIterator<Item = Answer>,
) -> Vec<String> {
    let model = ScriptedModel::new(calls.into_iter().chain([Answer::text("done")]));
    let runtime = world.open(builder.agent::<A>().model(model)).await;
    let outcome = runtime.run::<A>(RunRequest::new("Go.").thread("t")).await.unwrap();
    assert_eq!(outcome.exit, Exit::Completed);
    result_texts(&runtime, "t").await
}

#[tokio::test]
async fn the_model_is_offered_names_and_descriptions_only_if_there_are_some() {
    let offer = ScriptedModel::from_fn(|request| {
        let tools = request.tools.iter().map(|it| format!("{}: {}", it.name(), it.description()));
        Answer::text(format!("[{}]", tools.collect::<String>()))
    });
    let offered = async |builder: RuntimeBuilder| {
        let world = World::new();
        let runtime = world.open(builder.agent::<Bare>().model(offer.clone())).await;
        runtime.run::<Bare>(RunRequest::new("Go.").thread("t")).await.unwrap();
        runtime.thread("t").await.unwrap().messages.last().map(Message::text).unwrap()
    };
    assert_eq!(offered(builder().skills::<Bare>(Skills::default())).await, "[]");
    let text = offered(builder().skills::<Bare>(tea()).skills::<Bare>(one("ale", ""))).await;
    assert!(text.starts_with("[ReadSkill: "), "{text}");
    assert!(text.ends_with("skills:\n- ale: About it.\n- tea: Brews tea.]"), "{text}");
}

#[tokio::test]
async fn resources_can_be_read_without_a_sandbox() {
    let calls = [
        json!({"skill_name": " Tea", "resource": ""}),
        json!({"skill_name": "tea", "resource": "./bin/brew.sh"}),
        json!({"skill_name": "tea", "resource": "leaf.bin"}),
        json!({"skill_name": "tea", "resource": "../x"}),
        json!({"skill_name": "tea", "resource": "bin/brew.sh", "offset": 12}),
        json!({"skill_name": "ale"}),
    ];
    let given = builder().skills::<Bare>(tea());
    assert_eq!(
        results::<Bare>(&World::new(), given, calls.map(read)).await,
        [
            "Boil water.\n\n[Resources, which you can read with `resource`. They are not among \
             your files.]\n- bin/brew.sh (11 B)\n- leaf.bin (2 B)",
            "echo brewed",
            "[`leaf.bin` is a binary file of 2 bytes]",
            "!the skill `tea` has no resource `../x`; leave `resource` out to list them",
            "!`offset` is 12, but there are only 11 bytes",
            "!there is no skill `ale`; they are: tea",
        ]
    );
}

#[tokio::test]
async fn the_pages_of_a_long_text_add_up_to_it() {
    let text = "€".repeat(20_000);
    let page = |offset| read(json!({"skill_name": "a", "resource": "file", "offset": offset}));
    let given = builder().skills::<Bare>(one("a", text.clone()));
    let pages = results::<Bare>(&World::new(), given, [page(0), page(39_999)]).await;
    let first = pages[0].strip_suffix("\n[39999 of 60000 bytes; continue with offset 39999]");
    assert_eq!(first.unwrap().to_owned() + &pages[1], text);
}

#[tokio::test]
async fn a_new_sandbox_holds_the_resources_of_all_who_work_in_it() {
    let world = World::new();
    let manager =
        SandboxManager::new(Local::new(world.path("files"))).after_create(async |sandbox, _| {
            Ok(sandbox.files()?.copy(".skills/ale/file", "seen").await?)
        });
    let given = builder().provider(manager).skills::<Owner>(tea()).skills::<Heir>(tea());
    let given = given.skills::<Heir>(one("ale", "poured"));
    let calls = [
        read(json!({"skill_name": "tea"})),
        bash("sh /workspace/.skills/tea/bin/brew.sh; cat seen"),
        read(json!({"skill_name": "ale"})),
    ];
    let results = results::<Owner>(&world, given, calls).await;
    assert!(results[0].contains("also in `/workspace/.skills/tea`"), "{results:?}");
    assert!(results[1].contains("brewed\npoured"), "{results:?}");
    assert!(results[2].starts_with("!there is no skill `ale`"), "{results:?}");
}

#[tokio::test]
async fn a_workspace_is_left_alone_and_a_skipped_sandbox_is_not_missed() {
    let (lent, skipped) = (World::new(), World::new());
    let call = || [read(json!({"skill_name": "tea"}))];
    fs::create_dir(lent.path("mine")).unwrap();
    let workspace = Workspace::new(lent.path("mine")).shell(ShellKind::Virtual);
    let given = builder().provider(workspace).skills::<Guest>(tea());
    assert!(results::<Guest>(&lent, given, call()).await[0].contains("not among your files"));
    assert_eq!(fs::read_dir(lent.path("mine")).unwrap().count(), 0);

    let manager = SandboxManager::new(Local::new(skipped.path("files")));
    let given = builder().provider(manager.before_create(async |_| Ok(Setup::Skip)));
    let results = results::<Owner>(&skipped, given.skills::<Owner>(tea()), call()).await;
    assert!(results[0].contains("not among your files"), "{results:?}");
}

#[tokio::test]
async fn resources_are_not_stored_with_the_run() {
    let world = World::new();
    let model = ScriptedModel::new([bash("wc -c .skills/a/file"), Answer::text("done")]);
    let given = builder().agent::<Owner>().model(model).provider(Local::new(world.path("files")));
    let given = given.skills::<Owner>(one("a", "x".repeat(4 << 20)));
    let runtime = given.embedded(world.database()).await.unwrap();
    runtime.run::<Owner>(RunRequest::new("Go.").thread("t")).await.unwrap();
    assert!(result_texts(&runtime, "t").await[0].contains("4194304"));
    let size = |name| fs::metadata(world.path(name)).unwrap().len();
    assert!(size("test.db") + size("test.db-wal") < 2 << 20);
}

#[tokio::test]
async fn a_wrong_set_up_is_refused() {
    let world = World::new();
    let owner = || builder().agent::<Owner>().provider(Local::new(world.path("files")));
    for (given, part) in [
        (owner().skills::<Bare>(tea()), "`Bare`, which is not registered"),
        (owner().skills::<Owner>(tea()).skills::<Owner>(tea()), "two skills are named `tea`"),
        (owner().skills::<Owner>(tea()).skills::<Heir>(one("tea", "")), "files from `Owner`"),
    ] {
        assert_refused(world.connect(given, true).await, &[part]);
    }
}

agent! { Chooser { system: "" } }

#[test]
fn a_skill_that_is_not_for_the_model_is_not_offered() {
    let skills =
        [("deploy", "true"), ("migrate", "Yes"), ("review", "false")].map(|(name, off)| {
            let fields =
                format!("name: {name}\ndescription: Helps.\ndisable-model-invocation: {off}");
            Skill::parse(&format!("---\n{fields}\n---\nDo it.")).unwrap()
        });
    let builder =
        Runtime::builder().agent::<Chooser>().skills::<Chooser>(Skills::new(skills).unwrap());
    let offered = format!("{:?}", builder.describe().unwrap().agents[0].tools);
    assert!(
        offered.contains("review") && !offered.contains("deploy") && !offered.contains("migrate")
    );
}
