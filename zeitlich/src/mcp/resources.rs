//! The two tools with which an agent lists and reads the resources of all its servers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::call::{Client, Reply};
use super::{McpTools, result};
use crate::tool::{AnyTool, Arguments, CallContext, Tool, ToolError, ToolOutput, ToolSpec};

/// By the names that the model knows.
#[derive(Clone)]
struct Servers(BTreeMap<String, Arc<Client>>);

struct ListResources(Servers);

struct ReadResource(Servers);

/// None unless one of the servers has resources.
pub(crate) fn resource_tools(all: &[&McpTools]) -> Vec<(ToolSpec, Arc<dyn AnyTool>)> {
    let mut servers = BTreeMap::new();
    for tools in all.iter().filter(|tools| tools.has_resources) {
        let mut name = tools.server_name().to_owned();
        while servers.contains_key(&name) {
            name = format!("{name}-{}", servers.len() + 1);
        }
        servers.insert(name, Arc::clone(&tools.client));
    }
    if servers.is_empty() {
        return Vec::new();
    }
    let (list, read) = (ListResources(Servers(servers.clone())), ReadResource(Servers(servers)));
    vec![(list.spec(), Arc::new(list)), (read.spec(), Arc::new(read))]
}

impl Servers {
    fn spec(
        &self,
        name: &str,
        description: &str,
        mut properties: Value,
        required: &[&str],
    ) -> ToolSpec {
        properties["server"] = json!({"type": "string", "enum": Vec::from_iter(self.0.keys())});
        let schema = json!({"type": "object", "properties": properties, "required": required});
        ToolSpec::new(name, description, schema).idempotent()
    }

    /// Makes a request of the server that the arguments name.
    async fn ask(
        &self,
        arguments: &Map<String, Value>,
        method: &'static str,
        params: Value,
        context: &CallContext,
    ) -> Result<Reply, ToolError> {
        let name = arguments.get("server").and_then(Value::as_str);
        let client = name.and_then(|name| self.0.get(name)).ok_or_else(|| {
            let names = json!(Vec::from_iter(self.0.keys()));
            ToolError::new(format_args!("`server` must be one of {names}"))
        })?;
        let limit = client.server.timeout.unwrap_or(Duration::MAX);
        let reply = tokio::time::timeout(limit, client.call(method, params, true, context)).await;
        reply.map_err(|_| ToolError::new(format_args!("the server did not answer in {limit:?}")))?
    }
}

impl Tool for ListResources {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "templates": {"type": "boolean", "description": "Lists the templates for further URIs instead."},
            "cursor": {"type": "string", "description": "Where the last page ended."},
        });
        let description =
            "Lists an MCP server's resources, such as files or records, with their URIs.";
        self.0.spec("ListMcpResources", description, properties, &["server"])
    }

    async fn call(&self, with: Arguments, context: &CallContext) -> Result<ToolOutput, ToolError> {
        let arguments = with.into_json();
        let (method, field) = match arguments.get("templates") {
            Some(Value::Bool(true)) => ("resources/templates/list", "resourceTemplates"),
            _ => ("resources/list", "resources"),
        };
        let cursor = arguments.get("cursor").and_then(Value::as_str).filter(|it| !it.is_empty());
        let params = cursor.map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}));
        let reply = self.0.ask(&arguments, method, params, context).await?;
        let mut lines =
            Vec::from_iter(reply.result[field].as_array().into_iter().flatten().map(result::link));
        if let Some(cursor) = reply.result["nextCursor"].as_str().filter(|it| !it.is_empty()) {
            lines.push(format!("There are more. The next `cursor` is: {cursor}"));
        }
        let text = if lines.is_empty() { "none".to_owned() } else { lines.join("\n") };
        Ok(ToolOutput::text(reply.keys.redact(&text)))
    }
}

impl Tool for ReadResource {
    fn spec(&self) -> ToolSpec {
        let description =
            "Reads a resource of an MCP server, whose URI is from its list or from a link.";
        self.0.spec(
            "ReadMcpResource",
            description,
            json!({"uri": {"type": "string"}}),
            &["server", "uri"],
        )
    }

    async fn call(&self, with: Arguments, context: &CallContext) -> Result<ToolOutput, ToolError> {
        let arguments = with.into_json();
        let uri = arguments.get("uri").filter(|uri| uri.is_string());
        let params = json!({"uri": uri.ok_or_else(|| ToolError::new("`uri` must be a string"))?});
        Ok(result::of_resource(self.0.ask(&arguments, "resources/read", params, context).await?))
    }
}
