//! The spans of the work in a run. Each attempt at a request or a call has its own.

use std::borrow::Cow;

use serde_json::Value;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::{RunSpan, content, name_of, otel, record_count, record_error, record_usage, span};
use crate::model::{AnyModel, ModelError, Reply, Request, StopReason};
use crate::session::{
    Acquired, Fork, ProviderRef, ResourceKind, SandboxResource, Step, StepResult,
};
use crate::tool::{ToolError, ToolOutput};
use crate::types::message::{Part, ToolCall};

impl RunSpan {
    /// Asks the model once.
    pub(crate) async fn chat(
        &self,
        model: &dyn AnyModel,
        request: Request<'_>,
        price: impl FnOnce(&mut Result<Reply, ModelError>),
    ) -> Result<Reply, ModelError> {
        let (_, name) = provider_and_model(model.name());
        let span = self.adopt(span!(
            self.open.id(),
            self.run,
            "chat",
            "otel.name" = format!("chat {name}"),
            "otel.kind" = "client",
            "gen_ai.operation.name" = "chat",
            "gen_ai.provider.name" = Empty,
            "gen_ai.request.model" = name,
            "gen_ai.request.max_tokens" = Empty,
            "gen_ai.request.stream" = Empty,
            "gen_ai.response.model" = Empty,
            "gen_ai.response.id" = Empty,
            "gen_ai.response.time_to_first_chunk" = Empty,
            "gen_ai.usage.cache_read.input_tokens" = Empty,
            "gen_ai.usage.cache_write.input_tokens" = Empty,
            "server.address" = Empty,
            "server.port" = Empty,
            "zeitlich.request.id" = Empty,
            "gen_ai.system_instructions" =
                self.with_content.then(|| content::system(request.system)),
            "gen_ai.input.messages" = self.with_content.then(|| content::input(request.messages)),
            "gen_ai.output.messages" = Empty
        ));
        let mut provider = Provider { span: &span, of: model.name().into() };
        let mut result = model.reply(request).instrument(span.clone()).await;
        price(&mut result);
        match &result {
            _ if span.is_disabled() => {}
            Ok(reply) => {
                if let Some(author) = &reply.model {
                    provider.of = author.clone().into();
                }
                let (_, author) = provider_and_model(&provider.of);
                span.record(
                    "gen_ai.response.model",
                    reply.served_model.as_deref().unwrap_or(author),
                );
                record_exchange(&span, reply);
                if author != name {
                    otel::rename(&span, format!("chat {author}"));
                }
                let reason = finish_reason(reply);
                otel::set_list(&span, "gen_ai.response.finish_reasons", reason);
                record_usage(&span, reply.usage);
                span.record(
                    "gen_ai.output.messages",
                    self.with_content.then(|| content::output(&reply.parts, reason)),
                );
            }
            Err(error) => {
                span.record("zeitlich.request.id", error.request_id());
                if !error.attempt.wasted.is_empty() {
                    record_usage(&span, error.attempt.wasted.iter().map(|it| it.usage).sum());
                }
                record_error(&span, &name_of(error.kind()), self.with_content.then_some(error))
            }
        }
        result
    }

    /// Runs a tool once, with these arguments.
    pub(crate) async fn tool(
        &self,
        call: &ToolCall,
        arguments: &Value,
        attempt: impl Future<Output = Result<ToolOutput, ToolError>>,
    ) -> Result<ToolOutput, ToolError> {
        let span = self.adopt(span!(
            self.open.id(),
            self.run,
            "execute_tool",
            "otel.name" = format!("execute_tool {}", call.name),
            "gen_ai.operation.name" = "execute_tool",
            "gen_ai.tool.name" = call.name,
            "gen_ai.tool.type" = "function",
            "gen_ai.tool.call.id" = call.id,
            "gen_ai.tool.call.arguments" =
                self.with_content.then(|| content::text(&arguments.to_string())),
            "gen_ai.tool.call.result" = Empty
        ));
        let result = attempt.instrument(span.clone()).await;
        match &result {
            _ if span.is_disabled() => {}
            Ok(output) => {
                span.record(
                    "gen_ai.tool.call.result",
                    self.with_content.then(|| content::text(&output.to_text())),
                );
            }
            Err(error) => {
                let kind = if error.is_transient() { "transient" } else { "tool_error" };
                record_error(&span, kind, self.with_content.then_some(error));
            }
        }
        result
    }

    /// The span of a step that is a sandbox operation or calls hooks. Others get a disabled one.
    pub(crate) fn step(&self, step: &Step) -> Span {
        let (operation, provider, sandbox): (_, &ProviderRef, _) = match step {
            Step::Acquire { provider, .. } => ("acquire", provider, None),
            Step::Snapshot { sandbox, .. } => ("snapshot", &sandbox.provider, Some(&sandbox.id)),
            Step::Pause(sandbox) | Step::PauseForWait(sandbox) => {
                ("pause", &sandbox.provider, Some(&sandbox.id))
            }
            Step::ResumeAfterWait(sandbox) => ("resume", &sandbox.provider, Some(&sandbox.id)),
            Step::Remove(SandboxResource { provider, item, .. }) => match item {
                ResourceKind::Sandbox { id, .. } => ("destroy", provider, Some(id)),
                ResourceKind::Snapshot { snapshot, .. } => {
                    ("delete_snapshot", provider, Some(&snapshot.sandbox_id))
                }
            },
            Step::Adopt { fork: Ok(Fork { sandbox, .. }), .. } => {
                ("adopt", &sandbox.provider, Some(&sandbox.id))
            }
            Step::Hooks { .. } | Step::Notify(_) => {
                return self.adopt(span!(
                    self.open.id(),
                    self.run,
                    "hooks",
                    "otel.kind" = "internal"
                ));
            }
            Step::Begin { .. }
            | Step::Note { .. }
            | Step::Deliver { .. }
            | Step::Rewind(_)
            | Step::Model { .. }
            | Step::Tool { .. }
            | Step::Subagent(_)
            | Step::Abandon(_)
            | Step::SetAside(_)
            | Step::Delay(_)
            | Step::Flow
            | Step::Wait(_)
            | Step::Adopt { fork: Err(_), .. }
            | Step::Close { .. } => return Span::none(),
        };
        self.adopt(span!(
            self.open.id(),
            self.run,
            "sandbox",
            "otel.name" = format!("sandbox {operation}"),
            "zeitlich.sandbox.operation" = operation,
            "zeitlich.sandbox.provider" = provider.id,
            "zeitlich.sandbox.id" = sandbox.map(|id| id.as_str())
        ))
    }

    /// Records what came of a [`step`](Self::step).
    pub(crate) fn finished(&self, span: Span, result: &StepResult) {
        if let StepResult::Acquired(Acquired { sandbox: Some(id), .. }) = result {
            span.record("zeitlich.sandbox.id", id.as_str());
        }
        if let StepResult::Failed { failure, .. }
        | StepResult::Acquired(Acquired { failure: Some(failure), .. }) = result
        {
            record_error(&span, &name_of(failure.kind()), self.with_content.then_some(failure));
        }
    }
}

fn record_exchange(span: &Span, Reply { id, exchange, .. }: &Reply) {
    span.record("gen_ai.response.id", id.as_deref());
    span.record("zeitlich.request.id", exchange.request_id.as_deref());
    if let Some((address, port)) = &exchange.server {
        span.record("server.address", address.as_str());
        record_count(span, "server.port", (*port).into());
    }
    if let Some(tokens) = exchange.max_tokens {
        record_count(span, "gen_ai.request.max_tokens", tokens);
    }
    if let Some(time) = exchange.first_event {
        span.record("gen_ai.request.stream", true);
        span.record("gen_ai.response.time_to_first_chunk", time.as_secs_f64());
    }
}

/// Names a request's provider once it ends or is abandoned. A list of models may change it until
/// then, and an attribute that is recorded twice is exported twice.
struct Provider<'a> {
    span: &'a Span,
    /// The model that has answered, or else the one that was asked.
    of: Cow<'a, str>,
}

impl Drop for Provider<'_> {
    fn drop(&mut self) {
        self.span.record("gen_ai.provider.name", provider_and_model(&self.of).0);
    }
}

/// The two parts of a model's name, as the conventions spell them.
fn provider_and_model(name: &str) -> (&str, &str) {
    let (service, model) = name.split_once(':').unwrap_or((name, name));
    let provider = match service {
        "azure" | "azure-responses" => "azure.ai.openai",
        "bedrock" => "aws.bedrock",
        "gemini" => "gcp.gemini",
        "openai-responses" => "openai",
        "vertex" => "gcp.vertex_ai",
        other => other,
    };
    (provider, model)
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.stop {
        StopReason::Finished if reply.parts.iter().any(|it| matches!(it, Part::Call(_))) => {
            "tool_call"
        }
        StopReason::Finished => "stop",
        StopReason::TokenLimit => "length",
        StopReason::Refused => "content_filter",
    }
}
