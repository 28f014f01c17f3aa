use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use crate::model::{Model, ModelError, ModelErrorKind, Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::valid::is_valid;
use crate::types::message::{Message, Part, ToolCall};
use crate::util::sync::lock;

type Script = dyn Fn(Request<'_>) -> Answer + Send + Sync;

/// A model that says what a test tells it to, and refuses the threads that model services refuse.
///
/// Clones share their script and their counts.
///
/// ```
/// use zeitlich::serde_json::json;
/// use zeitlich::testing::{Answer, ScriptedModel};
///
/// let model = ScriptedModel::new([Answer::call("add", json!({"a": 1, "b": 2})), Answer::text("3")])
///     .when("You review code.", [Answer::text("Looks fine.")]);
/// ```
#[derive(Clone)]
pub struct ScriptedModel {
    name: Arc<str>,
    script: Arc<Script>,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    requests: usize,
    messages: Vec<Message>,
}

impl ScriptedModel {
    /// Gives a thread that has `n` replies the answer number `n`, counting from 0.
    ///
    /// So every thread goes through the whole script, and a resumed run goes on where it was.
    pub fn new(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers: Vec<_> = answers.into_iter().collect();
        Self::from_fn(move |request| {
            let replies =
                request.messages.iter().filter(|message| matches!(message, Message::Assistant(_)));
            answers.get(replies.count()).cloned().unwrap_or_else(|| {
                let message = format!("the script ends after {} answers; add one", answers.len());
                Answer::error(ModelError::new(ModelErrorKind::Rejected, message))
            })
        })
    }

    /// Works out each answer from its request.
    pub fn from_fn(script: impl Fn(Request<'_>) -> Answer + Send + Sync + 'static) -> Self {
        Self { name: "scripted".into(), script: Arc::new(script), seen: Arc::default() }
    }

    /// Sets the [name](Model::name) that is stored with its replies. The default is `scripted`.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Uses other answers for the agents whose system prompt contains `system`.
    #[must_use]
    pub fn when(self, system: &str, answers: impl IntoIterator<Item = Answer>) -> Self {
        let system = system.to_owned();
        let special = Self::new(answers).script;
        let usual = Arc::clone(&self.script);
        let script = move |request: Request<'_>| {
            if request.system.contains(&system) { special(request) } else { usual(request) }
        };
        Self { script: Arc::new(script), ..self }
    }

    /// How many requests it has had.
    pub fn requests(&self) -> usize {
        lock(&self.seen).requests
    }

    /// The thread of the last request.
    pub fn last_messages(&self) -> Vec<Message> {
        lock(&self.seen).messages.clone()
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel").field("requests", &self.requests()).finish_non_exhaustive()
    }
}

impl Model for ScriptedModel {
    fn name(&self) -> &str {
        &self.name
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        {
            let mut seen = lock(&self.seen);
            seen.requests += 1;
            request.messages.clone_into(&mut seen.messages);
        }
        check(request.messages).map_err(|why| {
            ModelError::new(
                ModelErrorKind::Rejected,
                format!("no service takes this thread: {why}"),
            )
        })?;
        let Answer { reply, error, delay } = (self.script)(request);
        for part in &reply.parts {
            if let Part::Text(text) = part {
                for word in text.split_inclusive(' ') {
                    request.stream_text(word);
                }
            }
        }
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        error.map_or(Ok(reply), Err)
    }
}

fn check(thread: &[Message]) -> Result<(), String> {
    let (Some(Message::User(_)), Some(Message::User(_) | Message::Tool(_))) =
        (thread.first(), thread.last())
    else {
        return Err("it must start with a prompt, and end with a prompt or a result".to_owned());
    };
    is_valid(thread)
}

/// What a [`ScriptedModel`] does with one request.
#[derive(Clone, Debug)]
#[must_use]
pub struct Answer {
    reply: Reply,
    error: Option<ModelError>,
    delay: Duration,
}

impl Answer {
    /// A reply with this text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(vec![Part::Text(text.into())])
    }

    /// A reply that calls a tool.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::of(Vec::new()).and_call(tool, arguments)
    }

    /// A reply that hands `prompt` to a subagent. For one with an `input`, that is its JSON.
    pub fn subagent(name: &str, prompt: &str) -> Self {
        Self::of(Vec::new()).and_subagent(name, prompt)
    }

    /// A request that fails.
    pub fn error(error: ModelError) -> Self {
        Self::of(Vec::new()).then_fail(error)
    }

    /// Adds a call.
    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.reply.parts.push(Part::Call(ToolCall::new("", tool, &arguments.to_string())));
        self
    }

    /// Adds a call of a subagent.
    pub fn and_subagent(self, name: &str, prompt: &str) -> Self {
        let task = serde_json::json!({"subagent": name, "description": name, "prompt": prompt});
        self.and_call(crate::agent::subagent_tool::NAME, task)
    }

    /// Sets what the reply costs. The default is 10 input and 5 output tokens.
    pub fn usage(mut self, usage: Usage) -> Self {
        self.reply.usage = usage;
        self
    }

    /// A reply that hands the conversation over to another agent.
    pub fn hand_over(agent: &str) -> Self {
        Self::call(crate::agent::hand_over::NAME, serde_json::json!({"agent": agent}))
    }

    /// Waits between streaming the text and ending the reply.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Fails after streaming the text, as a cut connection does.
    pub fn then_fail(self, error: ModelError) -> Self {
        Self { error: Some(error), ..self }
    }

    fn of(parts: Vec<Part>) -> Self {
        Reply::new(parts, StopReason::Finished, Usage::new(10, 5)).into()
    }
}

/// For full control over ids, arguments, the stop reason and the usage.
impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self { reply, error: None, delay: Duration::ZERO }
    }
}
