//! The bytes that come back.

use std::fs;
use std::path::Path;

use zeitlich::sandbox::SandboxOptions;
use zeitlich::skill::Skills;

use super::*;

agent! {
    Writer {
        system: "",
        state: String,
        tools: [Bash, note],
        subagents: [Scribe],
        sandbox: Local { shutdown: keep, checkpoint: every_turn },
    }
}

/// Keeps 200 KB in the state, and answers with 1 KB.
#[tool]
async fn note(state: &mut State<String>) -> String {
    **state = "s".repeat(200_000);
    "r".repeat(1000)
}

fn notes(count: usize) -> Vec<Act> {
    vec![call("note", zeitlich::serde_json::json!({})); count]
}

fn bytes(path: impl AsRef<Path>) -> u64 {
    match fs::read_dir(&path) {
        Ok(entries) => entries.map(|entry| bytes(entry.unwrap().path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

fn writer(stage: &Stage) -> zeitlich::RuntimeBuilder {
    stage
        .builder()
        .agent::<Writer>()
        .provider(Host::new())
        .provider(Local::new(stage.world.path("local")))
}

#[tokio::test]
async fn the_database_grows_with_the_turns_and_shrinks_to_its_fork() {
    let mut sizes = Vec::new();
    for turns in [200, 400] {
        let stage = Stage::new();
        let skill = stage.world.path("skills/big");
        fs::create_dir_all(&skill).unwrap();
        fs::write(skill.join("SKILL.md"), "---\nname: big\ndescription: Big.\n---\nRead it.")
            .unwrap();
        fs::write(skill.join("data"), "k".repeat(500_000)).unwrap();
        let builder =
            writer(&stage).skills::<Writer>(Skills::load(stage.world.path("skills")).unwrap());
        let runtime = builder.embedded(stage.world.database()).await.unwrap();
        let size = || bytes(stage.world.path("test.db")) + bytes(stage.world.path("test.db-wal"));
        let empty = size();

        let options = SandboxOptions::new().env("TOKEN", "secret-of-env");
        let request = play("r", notes(turns)).max_turns(999).context(&"secret-of-context");
        runtime.run::<Writer>(request.sandbox_options(options)).await.unwrap();
        runtime.prune(Prune::older_than(Duration::MAX)).await.unwrap();
        let grown = size();
        sizes.push(grown - empty);
        runtime.run::<Writer>(play("fork", []).fork_run("r", 1)).await.unwrap();

        runtime.delete_thread("r").await.unwrap();
        assert!(size() + 1000 * (turns as u64) < grown + 40_000, "{} of {grown}", size());
        assert_eq!(runtime.thread("fork").await.unwrap().messages.len(), 5);
        let file = fs::read(stage.world.path("test.db")).unwrap();
        assert!(!String::from_utf8_lossy(&file).contains("secret-of"));

        runtime.prune(everything().with_kept(true)).await.unwrap();
        assert!(size() <= empty, "{} of {grown}, from {empty}", size());
        println!("{turns} turns: {empty} bytes, then {grown}, then {}", size());
    }
    assert!(sizes[1] <= 2 * sizes[0] && sizes[1] - sizes[0] < 200 * 2000, "{sizes:?}");
}

#[tokio::test]
async fn a_reader_only_puts_off_the_shrinking() {
    let stage = Stage::new();
    let runtime = writer(&stage).embedded(stage.world.database()).await.unwrap();
    let size = || bytes(stage.world.path("test.db")) + bytes(stage.world.path("test.db-wal"));
    runtime.run::<Writer>(play("r", [Act::Ramble(10 << 20)])).await.unwrap();
    let reader = rusqlite::Connection::open(stage.world.path("test.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM runs").unwrap();

    runtime.delete_thread("r").await.unwrap();
    assert!(size() > 20 << 20);
    reader.execute_batch("COMMIT").unwrap();
    refused(runtime.delete_thread("r").await, "there is no thread");
    assert!(size() < 200_000, "{}", size());
}

#[tokio::test]
async fn an_object_of_local_goes_with_the_last_snapshot_that_has_it() {
    let stage = Stage::new();
    let runtime = stage.world.open(writer(&stage)).await;
    let size = |part: &str| bytes(stage.world.path("local").join(part));
    let options = SandboxOptions::new().file("shared", "s".repeat(300_000));
    let request = play("r", [bash("cat shared shared > own")]).sandbox_options(options);
    runtime.run::<Writer>(request).await.unwrap();
    runtime.run::<Writer>(play("fork", []).fork_run("r", 0)).await.unwrap();
    // The lists of files take a little more.
    assert_eq!(size("objects") / 10_000, 90);

    runtime.delete_thread("r").await.unwrap();
    assert_eq!(size("objects") / 10_000, 30);
    assert!(size("sandboxes") > 1_200_000);
    runtime.prune(everything().with_kept(true)).await.unwrap();
    assert_eq!(size(""), 0);
}

#[cfg(feature = "temporal")]
#[tokio::test]
#[ignore = "needs Temporal, Redis, S3 and curl"]
async fn the_keys_in_redis_and_the_objects_in_s3_go() {
    use zeitlich::{Archive, Redis, Temporal};
    use zeitlich_tests::server;

    let ask_server = |program: &str, args: &[&str]| {
        let output = std::process::Command::new(program).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let stage = Stage::new();
    let name = &stage.world.name;
    let redis = Redis::new(server("REDIS")).archive(Archive::new(format!("s3://threads/{name}")));
    let temporal = Temporal::new(redis).address(server("TEMPORAL")).task_queue(name);
    let runtime = writer(&stage).temporal(temporal).await.unwrap().namespace(name);
    let in_redis = || {
        // A grave and the lease on a step expire by themselves, and the settings and spending stay.
        let sum = "local sum = 0 for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
            if not (key:find(':grave:') or key:find(':step:') or key:find(':settings:')
                or key:find(':deleted%-workflows:') or key:find(':spending')) then sum = sum + #redis.call('DUMP', key) end
            end return sum";
        let args = ["-u", &server("REDIS"), "EVAL", sum, "0", &format!("{{zeitlich:{name}}}:*")];
        ask_server("redis-cli", &args).trim().parse::<u64>().unwrap()
    };
    let objects = || {
        let url = format!("{}/threads?list-type=2&prefix={name}%2Fn-{name}%2Ft", server("S3"));
        let args = [
            "-sf",
            "--noproxy",
            "*",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            "test:test",
            &url,
        ];
        let listing = ask_server("curl", &args);
        let size = |rest: &str| rest.split_once('<').unwrap().0.parse::<u64>().unwrap();
        Vec::from_iter(listing.split("<Size>").skip(1).map(size))
    };
    let in_s3 = || objects().iter().sum::<u64>();
    let acts = notes(2).into_iter().chain([ask("Scribe", [mark("a")])]);
    runtime.run::<Writer>(play("r", acts).message_id("m")).await.unwrap();
    runtime.run::<Writer>(play("fork", []).fork_thread("r")).await.unwrap();
    // A thread is archived after its run has ended.
    zeitlich_tests::until(async || objects().len() == 3).await;
    let before = (in_redis(), in_s3());

    runtime.delete_thread("r").await.unwrap();
    let between = (in_redis(), in_s3());
    assert!(
        between.0 < before.0 && between.1 < before.1 && between.1 > 0,
        "{before:?} {between:?}"
    );
    let child = children(&runtime, "fork").await.remove(0).thread_id;
    assert_eq!(runtime.thread(child).await.unwrap().messages.len(), 4);

    runtime.prune(everything().with_kept(true)).await.unwrap();
    // The two numbers `format` and `counter` stay.
    let after = (in_redis(), in_s3());
    assert!(after.0 < 30 && after.1 == 0, "{after:?}");
    println!("{before:?}, then {between:?}, then {after:?}");
}
