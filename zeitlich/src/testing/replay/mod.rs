//! Playing a recorded run against this build, with its replies in place of a model.

mod difference;
mod player;
mod recorded;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use player::{Choice, Player};

use crate::error::Error;
use crate::execution::request::RunRequest;
use crate::runtime::recording::RecordedRun;
use crate::runtime::{Embedded, Outcome, Recording, Runtime, RuntimeBuilder};
use crate::store::{Catalog, Key};
use crate::types::Exit;
use crate::types::message::Message;

/// Runs the agents in `builder` on the [`Recording`] in a file. It needs no model: each reply and
/// each decision comes from the file. The tools and the hooks are the real ones.
///
/// ```no_run
/// use zeitlich::prelude::*;
///
/// agent! { Support { system: "You handle complaints." } }
///
/// # #[tokio::main] async fn main() {
/// let builder = Runtime::builder().agent::<Support>();
/// zeitlich::testing::replay("tests/refund.json", builder).await.unwrap();
/// # }
/// ```
///
/// # Errors
///
/// At the first request that is not the recorded one, which is shown as a diff. Also if a run ends
/// otherwise, or the file cannot be read.
pub async fn replay(
    file: impl AsRef<Path>,
    mut builder: RuntimeBuilder,
) -> Result<Outcome, ReplayFailure> {
    let recording = read(file.as_ref())?;
    let player = Arc::new(Player::new(recording.clone()));
    builder.parts.only_model = Some(Arc::clone(&player) as _);
    let mut database = Embedded::in_memory();
    database.interceptor = Some(Arc::clone(&player) as _);
    let (registries, store) = (builder.registries()?, database.open_in_memory().await?);

    player.brief(registries.base());
    let Recording { namespace, thread_id, earlier_state, runs, .. } = &recording;
    let start = runs.first().map_or(0, |first| first.messages.start as usize);
    if let Some(earlier) = player.root_thread().get(..start).filter(|it| !it.is_empty()) {
        let thread = Key::new(&namespace.as_str().into(), thread_id.clone());
        store.import(&thread, earlier, earlier_state.as_ref()).await.map_err(Error::from)?;
    }
    let runtime = database.runtime_on(store, registries)?.any_namespace(namespace);
    let mut last = Err(ReplayFailure("the recording has no run".to_owned()));
    for run in runs {
        let prompt = match player.root_thread().get(run.messages.start as usize) {
            Some(Message::User(prompt)) => prompt.content.clone(),
            _ => return Err(ReplayFailure(format!("the run `{}` has no prompt", run.run_id))),
        };
        let request = RunRequest::of(prompt).id(&run.run_id).thread(thread_id);
        let request = request.context(&run.context).extend_metadata(&run.metadata);
        last = Ok(play(&runtime, &player, run, request.max_turns(run.max_turns)).await?);
    }
    last
}

fn read(file: &Path) -> Result<Recording, ReplayFailure> {
    let refuse = |why: &dyn fmt::Display| {
        ReplayFailure(format!("cannot read the recording {}: {why}", file.display()))
    };
    let text = std::fs::read_to_string(file).map_err(|why| refuse(&why))?;
    let recording: Recording =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|why| refuse(&why))?;
    if recording.format > Recording::FORMAT {
        return Err(refuse(&"a newer version of zeitlich has written it; upgrade"));
    }
    Ok(recording)
}

async fn play(
    runtime: &Runtime,
    player: &Player,
    run: &RecordedRun,
    request: RunRequest,
) -> Result<Outcome, ReplayFailure> {
    let id = &run.run_id;
    let mut outcome = runtime.start_named(&run.agent, request).await?.outcome().await?;
    while let Some(item) = outcome.pending.first().filter(|_| outcome.exit == Exit::WaitingForInput)
    {
        let handle = match player.choice(run, item, runtime.run_info(id).await?.messages.end) {
            Choice::Decide(decision) => runtime.decide(id, &item.id, decision).await?,
            Choice::Send(message) => runtime.send(id, RunRequest::of(message)).await?,
            Choice::Cancel => runtime.begin_cancel(id).await?,
        };
        outcome = handle.outcome().await?;
    }
    let exit = outcome.exit.clone();
    if !exit.has_ended() {
        outcome = runtime.cancel(id).await?;
    }
    let thread = runtime.thread(&outcome.thread_id).await?.messages;
    player.difference_at_end(run, &exit, &thread).map_or(Ok(outcome), |it| Err(ReplayFailure(it)))
}

/// Why a [`replay`] failed: the first request that differs, as a diff.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct ReplayFailure(String);

impl From<Error> for ReplayFailure {
    fn from(error: Error) -> Self {
        Self(format!("the recording cannot be played: {error}"))
    }
}

/// The same as `Display`, since this is what `unwrap` and a test's `?` print.
impl fmt::Debug for ReplayFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
