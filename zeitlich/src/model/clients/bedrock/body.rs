//! A request's body, which borrows from the thread.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::blocks::{Block, Role, Turn};
use super::turns::turns;
use crate::model::http::{Client, non_blank};
use crate::model::{ModelError, Request, http};
use crate::tool::ToolSpec;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    #[serde(flatten)]
    extra: BTreeMap<&'a str, &'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inference_config: Option<Value>,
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
        let tools = offered.map(declare).collect::<Result<Vec<_>, ModelError>>()?;
        let mut extra = settings.extra_fields(!request.tools.is_empty());
        let mut inference_config = extra.remove("inferenceConfig").cloned();
        // AWS documents the model's own limit as the default, but gives Claude 4,096 tokens.
        if let Some(limit) = http::claude::output_limit(&settings.model)
            && let Value::Object(config) = inference_config.get_or_insert_with(|| json!({}))
        {
            config.entry("maxTokens").or_insert(limit.into());
        }
        Ok(Self {
            extra,
            inference_config,
            tool_config: (!tools.is_empty()).then_some(ToolConfig { tools }),
            system: Vec::from_iter(non_blank(request.system).map(|it| Block::Text(it.into()))),
            messages: turns(request, client),
        })
    }

    /// The mark after the system prompt covers the tools too. The last but one user turn is where
    /// the previous request ended.
    pub(super) fn mark_for_caching(&mut self) {
        let prompts = self.messages.iter_mut().rev().filter(|turn| turn.role == Role::User);
        for blocks in prompts.take(2).map(|turn| &mut turn.content).chain([&mut self.system]) {
            if !blocks.is_empty() {
                blocks.push(Block::CachePoint { r#type: "default" });
            }
        }
    }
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
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Schema<'a> {
    Json(Cow<'a, Value>),
}
