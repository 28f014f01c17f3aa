//! What a cut leaves of a run with a sandbox, and of its deletion.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{Embedded, Error, Kept, Prune};
use zeitlich_tests::results;

use super::{Ledger, Verdict, cut};
use crate::providers::{child, request};

/// Must not happen twice.
#[tool]
async fn charge(item: String, ledger: &Resource<Ledger>) -> io::Result<()> {
    ledger.add(&item)
}

/// Changes files as the built-in tools do not.
#[tool]
async fn alter(how: String, files: &mut Files) -> io::Result<()> {
    match how.as_str() {
        "append" => files.append("log-2", "more").await,
        "rename" => files.rename("old/moved-2", "moved-2").await,
        _ => files.remove("removed-2").await,
    }
}

agent! {
    OnCopy {
        system: "",
        tools: [FileWrite, Bash, charge, alter],
        sandbox: Local { shutdown: keep, checkpoint: every_turn },
    }
}

agent! { InPlace { system: "", tools: [FileWrite, Bash, charge, alter], sandbox: Workspace } }

const SEED: &str = "mkdir -p disk/project/old; cd disk/project
    for name in old/moved-1 old/moved-2 removed-1 removed-2 log-1 log-2; do printf old > $name; done";
const COMMAND: &str =
    "mkdir made; printf new > made/file; mv old/moved-1 made; rm removed-1; printf more >> log-1";

/// Files with what they hold, if they exist.
type Effects = &'static [(&'static str, Option<&'static str>)];

fn calls() -> [(Answer, Effects); 7] {
    let alter = |how| Answer::call("alter", json!({"how": how}));
    let charge = |item| Answer::call("charge", json!({"item": item}));
    [
        (charge("tea"), &[]),
        (
            Answer::call("FileWrite", json!({"path": "a/b/file", "content": "new"})),
            &[("a/b/file", Some("new"))],
        ),
        (
            Answer::call("Bash", json!({"command": COMMAND})),
            &[
                ("made/file", Some("new")),
                ("made/moved-1", Some("old")),
                ("old/moved-1", None),
                ("removed-1", None),
                ("log-1", Some("oldmore")),
            ],
        ),
        (alter("append"), &[("log-2", Some("oldmore"))]),
        (alter("rename"), &[("moved-2", Some("old")), ("old/moved-2", None)]),
        (alter("remove"), &[("removed-2", None)]),
        (charge("cake"), &[]),
    ]
}

#[derive(Clone, Copy)]
enum Place {
    Copy(ShellKind),
    Workspace,
}

struct Program {
    top: PathBuf,
    place: Place,
    local: Local,
    ledger: Ledger,
    runtime: Runtime,
}

impl Program {
    async fn start(top: &Path, place: Place, survives: bool) -> Result<Self, Error> {
        let database = Embedded::new(top.join("disk/new/runs.db")).survive_power_cuts(survives);
        let shell = if let Place::Copy(shell) = place { shell } else { ShellKind::Host };
        let local = Local::new(top.join("disk/also/new")).shell(shell);
        let workspace = Workspace::new(top.join("disk/project")).data_dir(top.join("disk/data"));
        let answers = calls().into_iter().map(|(call, _)| call).chain([Answer::text("done")]);
        let builder = Runtime::builder().model(ScriptedModel::new(answers));
        let builder = builder.agent::<OnCopy>().agent::<InPlace>().provider(local.clone());
        let builder = builder.provider(workspace.shell(shell)).resource(Ledger(top.join("ledger")));
        let (runtime, ledger) = (builder.embedded(database).await?, Ledger(top.join("ledger")));
        // What a cut leaves is written to new files, which count as a copy.
        runtime.promote().await?;
        Ok(Self { top: top.to_owned(), place, local, ledger, runtime })
    }

    async fn run(&self) -> Verdict {
        let request = RunRequest::new("Go.").id("r").thread("t");
        let copy = Local::copy_of(self.top.join("disk/project"));
        let outcome = match self.place {
            Place::Copy(_) => self.runtime.run::<OnCopy>(request.sandbox_options(copy)).await?,
            Place::Workspace => self.runtime.run::<InPlace>(request).await?,
        };
        ensure!(outcome.exit == Exit::Completed, "the run {}", outcome.exit);
        Ok(())
    }

    async fn delete(&self) -> Verdict {
        match self.runtime.prune(Prune::thread("t").with_kept(true)).await {
            Err(Error::UnknownThread(_)) => {}
            pruned => ensure!(pruned?.failures.is_empty(), "something stays"),
        }
        Ok(())
    }

    /// The files must be what the thread's first `turns` results tell of.
    async fn check_files(&self, files: &Path, turns: usize) -> Verdict {
        let results = results(&self.runtime, "t").await;
        for (result, (_, effects)) in results.iter().zip(calls()).take(turns) {
            if result.is_error {
                ensure!(result.text().contains("outcome is unknown"), "{}", result.text());
                continue;
            }
            for (name, content) in effects {
                let found = fs::read_to_string(files.join(name)).ok();
                ensure!(found.as_deref() == *content, "a result is lost: {name} has {found:?}");
            }
        }
        Ok(())
    }

    async fn check_run(&self) -> Verdict {
        if self.ledger.count("ended") > 0 {
            let has_ended = self.runtime.run_info("r").await.is_ok_and(|it| it.status.has_ended());
            ensure!(has_ended, "the run's end is lost");
        }
        self.run().await?;
        ensure!(["tea", "cake"].iter().all(|it| self.ledger.count(it) < 2), "a call ran twice");
        let files = match (self.place, self.runtime.run_info("r").await?.sandbox_id) {
            (Place::Copy(_), Some(id)) => self.local.path(&id),
            _ => self.top.join("disk/project"),
        };
        self.check_files(&files, usize::MAX).await?;
        self.runtime.diff("r").await?;
        for kept in self.runtime.kept().await? {
            if let Kept::Checkpoint { turn, snapshot, .. } = kept.kept {
                let restored = self.local.restore(&snapshot, &request()).await?;
                self.check_files(&self.local.path(restored.id()), turn as usize).await?;
                self.local.destroy(restored.id()).await?;
            }
        }
        Ok(())
    }

    async fn check(&self) -> Verdict {
        let database = rusqlite::Connection::open(self.top.join("disk/new/runs.db"))?;
        let health: String = database.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
        ensure!(health == "ok", "{health}");
        if self.ledger.count("deleting") == 0 {
            self.check_run().await?;
        }
        if self.ledger.count("deleted") == 0 {
            self.delete().await?;
        }
        ensure!(self.runtime.run_info("r").await.is_err(), "the deleted run is back");
        for kind in ["sandboxes", "snapshots", "histories"] {
            let left = fs::read_dir(self.top.join("disk/also/new").join(kind));
            ensure!(left.into_iter().flatten().count() == 0, "one of the {kind} is on no list");
        }
        Ok(())
    }
}

async fn cut_everywhere(place: Place, without: &str) -> Result<(), String> {
    if let Some(top) = child::directory() {
        let program = Program::start(&top, place, true).await.unwrap();
        program.run().await.unwrap();
        program.ledger.add_and_cut("ended").unwrap();
        program.ledger.add("deleting").unwrap();
        program.delete().await.unwrap();
        program.ledger.add("deleted").unwrap();
        std::process::exit(0);
    }
    cut(SEED, without, async |top| Program::start(top, place, false).await?.check().await).await
}

#[tokio::test]
#[ignore = "needs Python"]
async fn no_cut_harms_a_run_on_a_copy() {
    cut_everywhere(Place::Copy(ShellKind::Virtual), "").await.unwrap();
}

#[tokio::test]
#[ignore = "needs Python"]
async fn no_cut_harms_a_run_in_a_workspace() {
    cut_everywhere(Place::Workspace, "").await.unwrap();
}

#[tokio::test]
#[ignore = "needs Python"]
async fn without_the_syncs_of_the_log_a_call_runs_twice() {
    let broken = cut_everywhere(Place::Workspace, "-wal$").await.unwrap_err();
    assert!(broken.contains("ran twice"), "{broken}");
}

#[tokio::test]
#[ignore = "needs Python"]
async fn without_the_sync_of_one_file_a_result_is_lost() {
    let broken = cut_everywhere(Place::Workspace, "project/log-1$").await.unwrap_err();
    assert!(broken.contains("a result is lost: log-1"), "{broken}");
}
