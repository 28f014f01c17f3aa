//! No cut takes back what a caller or a hook has been told.

use std::io;
use std::path::Path;

use serde_json::json;
use zeitlich::hook::Draft;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{Embedded, Error};
use zeitlich_tests::results;

use super::{Ledger, Verdict, cut};
use crate::providers::child;

/// Must not happen twice.
#[tool]
async fn charge(item: String, ledger: &Resource<Ledger>) -> io::Result<()> {
    ledger.add_and_cut(&item)
}

/// Needs a person.
#[tool(approval)]
async fn refund() {}

struct Audit;

impl Hooks for Audit {
    async fn before_request(&self, draft: &mut Draft<'_>, context: &CallContext) -> HookResult {
        // After the prompt, there is a reply and a result for each call.
        let line = format!("saw {}", draft.messages.len() / 2);
        Ok(context.borrow::<Resource<Ledger>>()?.add_and_cut(&line)?)
    }
}

agent! { Desk { system: "", tools: [charge, refund], hooks: [Audit] } }

const ITEMS: [&str; 3] = ["tea", "cake", "jam"];

#[workflow]
async fn settle(flow: &Flow) -> Result<String, FlowError> {
    let day: String = flow.signal("booked").await?;
    for item in ["fee", "tax"] {
        flow.call(item, charge::with(item.into())).await?;
    }
    Ok(day)
}

async fn start(top: &Path, survives: bool) -> Result<(Runtime, Ledger), Error> {
    let charges = ITEMS.map(|item| Answer::call("charge", json!({"item": item})));
    let rest = [Answer::call("refund", json!({})), Answer::text("done")];
    let builder = Runtime::builder().model(ScriptedModel::new(charges.into_iter().chain(rest)));
    let builder = builder.agent::<Desk>().workflow::<settle>().resource(Ledger(top.join("ledger")));
    let database = Embedded::new(top.join("disk/runs.db")).survive_power_cuts(survives);
    let runtime = builder.embedded(database).await?;
    runtime.promote().await?;
    Ok((runtime, Ledger(top.join("ledger"))))
}

async fn work(top: &Path) -> Verdict {
    let (runtime, ledger) = start(top, true).await?;
    let desk = runtime.start::<Desk>(RunRequest::new("Go.").id("desk").thread("t")).await?;
    ledger.add_and_cut("started")?;
    let approved = runtime.approve("desk", &desk.outcome().await?.pending[0].id).await?;
    ledger.add_and_cut("approved")?;
    approved.outcome().await?.into_output()?;
    runtime.run::<settle>(settle::request().id("flow")).await?;
    let signalled = runtime.signal("flow", "booked", "Monday").await?;
    ledger.add_and_cut("signalled")?;
    signalled.outcome().await?.into_output()?;
    Ok(ledger.add_and_cut("ended")?)
}

async fn check(top: &Path) -> Verdict {
    let (runtime, ledger) = start(top, false).await?;
    let was = |line: &str| ledger.count(line) > 0;
    if let Some(seen) = (1..=ITEMS.len()).rfind(|count| was(&format!("saw {count}"))) {
        let stored = results(&runtime, "t").await.len();
        ensure!(stored >= seen, "a hook saw {seen} results, and {stored} are stored");
    }
    if was("started") {
        let exit = runtime.resume("desk").await?.outcome().await?.exit;
        ensure!(exit == Exit::Completed || !was("approved"), "the approval is lost: {exit}");
    }
    if was("ended") {
        ensure!(runtime.run_info("flow").await?.status.has_ended(), "the workflow's end is lost");
    } else if was("signalled") {
        // It may also wait for a person to settle a call that the cut interrupted.
        let waits = runtime.resume("flow").await?.outcome().await?.pending;
        ensure!(waits.iter().all(|it| it.tool == "charge"), "the signal is lost: {waits:?}");
    }
    let twice = ITEMS.into_iter().chain(["fee", "tax"]).find(|item| ledger.count(item) > 1);
    ensure!(twice.is_none(), "{twice:?} ran twice");
    Ok(())
}

#[tokio::test]
#[ignore = "needs Python"]
async fn no_cut_takes_back_a_start_an_approval_a_signal_or_what_a_hook_saw() {
    if let Some(top) = child::directory() {
        work(&top).await.unwrap();
        std::process::exit(0);
    }
    cut("", "", check).await.unwrap();
}
