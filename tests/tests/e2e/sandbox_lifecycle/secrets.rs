//! The variables of a manager's defaults and hook, in runs.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use zeitlich::prelude::*;
use zeitlich::sandbox::{Local, Setup};
use zeitlich_tests::result_texts;

use crate::stage::*;

agent! {
    Worker {
        system: "",
        tools: [Bash],
        sandbox: Local { mode: continue, shutdown: pause, checkpoint: every_turn },
    }
}

fn holds(path: &Path, text: &str) -> bool {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), text)),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(text),
    }
}

#[tokio::test]
async fn each_run_gets_them_anew_and_no_file_holds_them() {
    let (stage, calls) = (Stage::new(), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&calls);
    let manager = SandboxManager::new(Local::new(stage.world.path("sandboxes")))
        .defaults(SandboxOptions::new().env("DEFAULT", "hunter2").env("OWN", "hunter2"))
        .before_create(move |run| {
            counted.fetch_add(1, Ordering::Relaxed);
            let hooked = SandboxOptions::new().env("HOOKED", format!("hunter2-{}", run.run_id()));
            async { Ok(Setup::Create(hooked)) }
        });
    let runtime = stage.world.open(stage.builder().agent::<Worker>().provider(manager)).await;
    let acts = || [bash("true"), bash("echo ${#DEFAULT} ${HOOKED#*-} $OWN")];
    let first = play("first", acts()).sandbox_options(SandboxOptions::new().env("OWN", "its-own"));
    runtime.run::<Worker>(first).await.unwrap();
    runtime.run::<Worker>(play("next", acts()).continue_thread("first")).await.unwrap();

    let results = result_texts(&runtime, "first").await;
    assert!(results[1].contains("7 first its-own") && results[3].contains("7 next its-own"));
    // A worker of Temporal's may have to ask again for a later step.
    assert!(calls.load(Ordering::Relaxed) == 2 || zeitlich_tests::on_temporal());
    let all = stage.world.path("");
    assert!(holds(&all, "its-own") && !holds(&all, "hunter2"));
}
