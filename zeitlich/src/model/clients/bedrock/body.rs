//! A request's body, which borrows from the thread.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::blocks::{Block, Role, Turn};
use super::turns::{Maker, turns};
use crate::model::http::{Client, Fields, Settings, non_blank};
use crate::model::{ModelError, Request, http};
use crate::tool::ToolSpec;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    #[serde(flatten)]
    extra: Fields,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<ToolConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
    messages: Vec<Turn<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(client: &'a Client, request: Request<'a>) -> Result<Self, ModelError> {
        let settings = client.settings();
        let declare = |tool: &'a ToolSpec| {
            Ok(Tool::ToolSpec {
                name: tool.name(),
                description: non_blank(tool.description()),
                input_schema: Schema::Json(settings.schema(tool)?),
            })
        };
        let offered = request.tools.iter().chain(http::placeholder_tool(request));
        let search =
            settings.searches(request).then_some(Tool::SystemTool { name: "nova_grounding" });
        let tools =
            offered.map(declare).chain(search.map(Ok)).collect::<Result<Vec<_>, ModelError>>()?;
        let mut body = Self {
            extra: fields(settings, request),
            tool_config: (!tools.is_empty()).then_some(ToolConfig { tools }),
            system: Vec::from_iter(non_blank(request.system).map(|it| Block::Text(it.into()))),
            messages: turns(request, client),
        };
        // Nova's cache has no other lifetime, and models of other makers have no cache.
        let maker = Maker::of(&settings.model);
        if settings.caches(request, matches!(maker, Maker::Anthropic | Maker::Amazon)) {
            body.mark_for_caching(
                (settings.long_caching && maker == Maker::Anthropic).then_some("1h"),
            );
        }
        Ok(body)
    }

    /// The mark after the system prompt covers the tools too. The last but one user turn is where
    /// the previous request ended.
    fn mark_for_caching(&mut self, ttl: Option<&'static str>) {
        let prompts = self.messages.iter_mut().rev().filter(|turn| turn.role == Role::User);
        for blocks in prompts.take(2).map(|turn| &mut turn.content).chain([&mut self.system]) {
            if !blocks.is_empty() {
                blocks.push(Block::CachePoint { r#type: "default", ttl });
            }
        }
    }
}

fn fields(settings: &Settings, request: Request<'_>) -> Fields {
    let mut fields = settings.extra_fields(!request.tools.is_empty());
    if let Some(limit) = settings.max_tokens() {
        fields.suggest("inferenceConfig.maxTokens", limit);
    }
    let thinking = "additionalModelRequestFields.thinking";
    http::ask_claude_for_thinking(&mut fields, thinking, settings.family(), request);
    if let Some(schema) = settings.output_schema(request) {
        let structure = json!({ "jsonSchema": { "name": "answer", "schema": schema.to_string() } });
        fields.suggest(
            "outputConfig.textFormat",
            json!({ "type": "json_schema", "structure": structure }),
        );
    }
    fields
}

#[derive(Serialize)]
struct ToolConfig<'a> {
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Tool<'a> {
    ToolSpec {
        name: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        description: Option<&'a str>,
        input_schema: Schema<'a>,
    },
    SystemTool {
        name: &'static str,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Schema<'a> {
    Json(Cow<'a, Value>),
}
