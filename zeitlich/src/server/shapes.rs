//! What the API answers with. The OpenAPI document is made from these types, with their comments.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

/// Times are RFC 3339 in UTC.
#[derive(Serialize, JsonSchema)]
pub(super) struct Run<'a> {
    pub(super) run_id: &'a str,
    pub(super) thread_id: &'a str,
    /// The run that called it, if it is a subagent's.
    pub(super) parent: Option<&'a str>,
    /// The run at the top of its tree.
    pub(super) root: &'a str,
    pub(super) forked_from: Option<ForkPoint<'a>>,
    pub(super) agent: &'a str,
    pub(super) is_workflow: bool,
    /// The agent that has the conversation, if it was handed over.
    pub(super) handed_to: Option<&'a str>,
    /// The start of the prompt.
    pub(super) title: &'a str,
    /// `queued`, `running`, `waiting_for_store`, `interrupted` or the exit reason.
    pub(super) status: &'a str,
    /// `completed`, `max_turns`, `budget`, `waiting_for_input`, `sleeping`, `stalled`, `failed` or `cancelled`.
    pub(super) exit_reason: Option<&'a str>,
    /// Why it failed or stalled.
    pub(super) error: Option<Error>,
    pub(super) started_at: String,
    pub(super) worked_ms: i64,
    /// Its answer.
    pub(super) text: &'a str,
    pub(super) turns: u32,
    pub(super) usage: Usage,
    /// Null if a price is unknown.
    pub(super) cost_usd: Option<f64>,
    pub(super) positions: Positions,
    pub(super) metadata: &'a BTreeMap<String, String>,
    pub(super) pending: Vec<Item<'a>>,
    /// The messages that wait for their turn, and those that have come since its calls began to wait.
    pub(super) sent: Vec<Sent<'a>>,
    pub(super) sandbox_id: Option<&'a str>,
    /// What outlived it.
    pub(super) kept: Vec<Kept<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ForkPoint<'a> {
    pub(super) run_id: &'a str,
    /// The last turn that the fork keeps.
    pub(super) turn: u32,
}

/// A run's messages in its thread: `from`, up to but without `to`.
#[derive(Serialize, JsonSchema)]
pub(super) struct Positions {
    pub(super) from: u32,
    pub(super) to: u32,
}

/// The three input counts do not overlap. The output includes the reasoning.
#[derive(Serialize, JsonSchema)]
pub(super) struct Usage {
    pub(super) input_tokens: u64,
    pub(super) output_tokens: u64,
    pub(super) cache_write_tokens: u64,
    pub(super) cache_read_tokens: u64,
    pub(super) reasoning_tokens: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Error {
    pub(super) code: String,
    pub(super) message: String,
    /// Under which the server's log has the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Refusal {
    pub(super) error: Error,
}

/// Something that a run waits for.
#[derive(Serialize, JsonSchema)]
pub(super) struct Item<'a> {
    pub(super) id: &'a str,
    /// `approval`, `answer`, `sign_in`, `visit`, `form`, `signal`, `sleep` or `outcome`.
    #[schemars(with = "String")]
    pub(super) kind: crate::PendingKind,
    /// The run that made the call, which may be a subagent's.
    pub(super) run_id: &'a str,
    pub(super) agent: &'a str,
    pub(super) tool: &'a str,
    pub(super) call_id: Option<&'a str>,
    /// JSON text.
    pub(super) arguments: &'a str,
    pub(super) reason: Option<&'a str>,
    pub(super) url: Option<&'a str>,
    /// A JSON schema, as text.
    pub(super) form: Option<&'a str>,
    pub(super) deadline: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Sent<'a> {
    pub(super) message_id: &'a str,
    pub(super) text: &'a str,
    pub(super) is_in_thread: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Decision<'a> {
    pub(super) item: &'a str,
    pub(super) run_id: Option<&'a str>,
    pub(super) tool: Option<&'a str>,
    pub(super) call_id: Option<&'a str>,
    /// `approve`, `deny`, `answer` or `time_up`.
    pub(super) verdict: &'a str,
    /// The reason of a denial, or the answer.
    pub(super) text: Option<&'a str>,
    /// Those that were approved in place of the item's, as JSON text.
    pub(super) arguments: Option<&'a str>,
    pub(super) by: Option<&'a str>,
    pub(super) note: Option<&'a str>,
    pub(super) at: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Kept<'a> {
    Sandbox { agent: &'a str, provider: &'a str, sandbox_id: &'a str, paused: bool },
    Request { agent: &'a str, provider: &'a str, key: &'a str },
    Snapshot(Snapshot<'a>),
    BaseSnapshot(Snapshot<'a>),
    Checkpoint(Snapshot<'a>),
    Unknown,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Snapshot<'a> {
    pub(super) agent: &'a str,
    pub(super) provider: &'a str,
    pub(super) sandbox_id: &'a str,
    pub(super) taken_at: String,
    pub(super) turn: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Message<'a> {
    pub(super) position: u32,
    pub(super) text: &'a str,
    #[serde(flatten)]
    pub(super) role: Role<'a>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(super) enum Role<'a> {
    User {
        attachments: Vec<Attached<'a>>,
    },
    Assistant {
        thinking: String,
        citations: Vec<Citation<'a>>,
        model: &'a str,
        served_model: Option<&'a str>,
        response_id: Option<&'a str>,
        usage: Option<Usage>,
        cost_usd: Option<f64>,
        calls: Vec<Call<'a>>,
    },
    Tool {
        attachments: Vec<Attached<'a>>,
        call_id: &'a str,
        is_error: bool,
        subagent: Option<Subagent<'a>>,
    },
    Unknown,
}

/// `data` is base64.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Attached<'a> {
    Image { media_type: &'a str, data: &'a str },
    Pdf { name: &'a str, data: &'a str },
    Text { name: &'a str, text: &'a str },
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Citation<'a> {
    pub(super) url: &'a str,
    pub(super) title: &'a str,
    /// The passage that rests on the page.
    pub(super) text: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Call<'a> {
    pub(super) id: &'a str,
    pub(super) name: &'a str,
    /// As the model sent them. They stay text, since they may not be JSON and a browser rounds numbers.
    pub(super) arguments: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Subagent<'a> {
    pub(super) agent: &'a str,
    pub(super) run_id: &'a str,
    pub(super) thread_id: &'a str,
}

/// A numbered event. Its other fields depend on its `type`.
#[derive(Serialize, JsonSchema)]
pub(super) struct Event<'a> {
    pub(super) id: u32,
    pub(super) run_id: &'a str,
    pub(super) at: String,
    /// How long the last attempt at its step took.
    pub(super) took_ms: i64,
    #[serde(flatten)]
    #[schemars(with = "Typed")]
    pub(super) fact: Map<String, Value>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Typed {
    r#type: String,
}

/// What a tenant spent on one model in one day of UTC.
#[derive(Serialize, JsonSchema)]
pub(super) struct Spending<'a> {
    /// Such as `2027-03-01`.
    pub(super) day: String,
    pub(super) model: &'a str,
    pub(super) usage: Usage,
    /// Null if a price is unknown.
    pub(super) cost_usd: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ChangedFile {
    pub(super) path: String,
    /// `added`, `modified` or `deleted`.
    pub(super) kind: &'static str,
    pub(super) turns: Vec<u32>,
    /// As `git diff` shows it, up to 1 MB.
    pub(super) patch: String,
}

/// Declares an answer whose lists hold values of a shape, after their causes were hidden.
macro_rules! pages {
    ($($(#[$doc:meta])* $name:ident { $list:ident: $of:literal $(, $more:ident: $type:ty)* })*) => {$(
        $(#[$doc])*
        #[derive(Serialize, JsonSchema)]
        pub(super) struct $name {
            #[schemars(with = $of)]
            pub(super) $list: Vec<Value>,
            $(pub(super) $more: $type,)*
        }
    )*};
}

pages! {
    /// Pass `next` as `before`.
    Runs { runs: "Vec<Run>", next: Option<String> }
    /// Pass `next` as `from`.
    Messages { messages: "Vec<Message>", next: Option<u32> }
    /// Pass `next` as `after`.
    Events { events: "Vec<Event>", next: Option<u32> }
    Decisions { decisions: "Vec<Decision>" }
    /// `usage` and `cost_usd` are the sums.
    Spent { days: "Vec<Spending>", usage: Usage, cost_usd: Option<f64> }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Agents {
    pub(super) agents: Vec<Agent>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Agent {
    pub(super) name: String,
}

/// Those that were running when the model last looked.
#[derive(Serialize, JsonSchema)]
pub(super) struct Jobs {
    pub(super) jobs: Vec<Job>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Job {
    pub(super) id: String,
    pub(super) command: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Diff {
    pub(super) files: Vec<ChangedFile>,
}

impl From<crate::Usage> for Usage {
    fn from(usage: crate::Usage) -> Self {
        let crate::Usage {
            input_tokens,
            output_tokens,
            cache_write_tokens,
            cache_read_tokens,
            reasoning_tokens,
            ..
        } = usage;
        Self {
            input_tokens,
            output_tokens,
            cache_write_tokens,
            cache_read_tokens,
            reasoning_tokens,
        }
    }
}
