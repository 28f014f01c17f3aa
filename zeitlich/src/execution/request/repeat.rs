//! Telling a request that is sent again from another one under the same id.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{History, RunRequest};
use crate::error::Error;
use crate::execution::step::opening::title;
use crate::session::origin::Given;
use crate::store::{RequestDigests, RunRecord, RunStore};
use crate::types::RequestErrorKind;
use crate::types::inbox::InboxEntry;
use crate::types::message::Content;

const PROMPT: &str = "prompt";

impl RunRequest {
    /// One for each part that is set. They are stored, so what goes into one must never change.
    pub(super) fn digests(&self) -> RequestDigests {
        let source = match &self.history {
            History::None | History::Own | History::OwnIfAny => Value::Null,
            History::OfThread { source, length } => json!(["thread", source, length]),
            History::OfRun { source, turn } => json!(["run", source, turn]),
        };
        let given = self.given.as_ref().map(|given| match given {
            Given::Sandbox(id) => json!(id),
            Given::Snapshot(snapshot) => json!([snapshot.provider, snapshot.data]),
        });
        let parts = [
            (PROMPT, json!(self.prompt)),
            ("thread", json!(self.thread_id)),
            ("fork", source),
            ("context", self.context.clone().unwrap_or_default()),
            ("metadata", set_fields(json!(self.metadata))),
            ("max_turns", json!(self.max_turns)),
            ("start", json!(self.start)),
            ("budget", set_fields(json!(self.budget))),
            ("max_cost", set_fields(json!(self.max_cost))),
            ("tools", json!(Some(&self.caller_tools).filter(|it| !it.is_empty()))),
            ("sandbox", json!(given)),
            ("base_snapshot", json!(self.base_snapshot.then_some(true))),
        ];
        let set = parts.into_iter().filter(|(_, value)| !value.is_null());
        let digests = set.map(|(part, value)| (part, digest(value)));
        let options = self.sandbox_options_digest().map(|digest| ("sandbox_options", digest));
        digests.chain(options).map(|(part, digest)| (part.to_owned(), digest)).collect()
    }

    pub(super) fn sandbox_options_digest(&self) -> Option<String> {
        Some(set_fields(json!(self.sandbox_options))).filter(|it| !it.is_null()).map(digest)
    }

    /// Refuses the request unless it is the one that started `run`.
    pub(super) fn check_repeats(&self, run: &RunRecord) -> Result<(), Error> {
        let Some(part) = self.difference_from(run) else { return Ok(()) };
        let why = format!(
            "the run `{}` was started with a request that differs in its `{part}`; choose another \
             id, or resume that run",
            run.key.id
        );
        Err(Error::request(RequestErrorKind::RunIdTaken, why))
    }

    fn difference_from(&self, run: &RunRecord) -> Option<String> {
        let stored = &run.input.request;
        if stored.is_empty() {
            // This is what a run of format 1 tells of its request.
            let has_thread = self.thread_id.as_ref().is_none_or(|id| *id == run.thread().id);
            let same = [(PROMPT, has_prompt(run, &self.prompt)), ("thread", has_thread)];
            return same.into_iter().find(|(_, is_same)| !is_same).map(|(part, _)| part.to_owned());
        }
        let own = self.digests();
        let mut parts = own.keys().chain(stored.keys()).map(String::as_str);
        let differs = |part: &&str| own.get(*part) != stored.get(*part);
        Some(PROMPT).filter(differs).or_else(|| parts.find(differs)).map(str::to_owned)
    }
}

/// Refuses a message unless it is the one that `recipient` has got under its id.
pub(crate) async fn check_repeated_message(
    store: &dyn RunStore,
    recipient: &RunRecord,
    entry: &InboxEntry,
) -> Result<(), Error> {
    let InboxEntry::Message { id, content } = entry else { return Ok(()) };
    let inbox = store.inbox(&recipient.key, 0).await?;
    let first = inbox.iter().find(|first| first.key() == entry.key());
    if first.map_or_else(|| has_prompt(recipient, content), |first| first == entry) {
        return Ok(());
    }
    let why = format!("the thread has another message with the id `{id}`; choose another id");
    Err(Error::request(RequestErrorKind::MessageIdTaken, why))
}

fn has_prompt(run: &RunRecord, prompt: &[Content]) -> bool {
    match run.input.request.get(PROMPT) {
        Some(stored) => *stored == digest(json!(prompt)),
        None => run.input.title == title(prompt),
    }
}

/// Leaves out what is unset, so that a field which a later release adds changes no digest.
fn set_fields(value: Value) -> Value {
    let Value::Object(mut fields) = value else { return value };
    fields.retain(|_, field| !field.is_null() && *field != json!({}));
    if fields.is_empty() { Value::Null } else { fields.into() }
}

fn digest(mut value: Value) -> String {
    // Another crate may have turned on serde_json's `preserve_order`.
    value.sort_all_objects();
    STANDARD_NO_PAD.encode(&Sha256::digest(value.to_string())[..15])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::SandboxOptions;

    #[test]
    fn the_digests_of_a_request_stay_as_they_were_stored() {
        let request = RunRequest::new("Go.").id("r").fork_run("s", 2).context(&json!({"a": 1}));
        let request = request.sandbox_options(SandboxOptions::new().file("f", "x"));
        let texts = [
            ("context", r#"{"a":1}"#),
            ("fork", r#"["run","s",2]"#),
            ("prompt", r#"[{"text":"Go."}]"#),
            ("sandbox_options", r#"{"files":{"f":"eA=="}}"#),
        ];
        let digest = |text| STANDARD_NO_PAD.encode(&Sha256::digest(text)[..15]);
        let expected = texts.map(|(part, text)| (part.to_owned(), digest(text)));
        assert_eq!(request.digests(), expected.into());
    }
}
