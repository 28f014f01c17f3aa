//! From a server's settings to its tools.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rmcp::model::Tool;
use serde_json::json;

use super::connections::Connections;
use super::server::Address;
use super::{McpError, McpServer, McpTool, McpTools, names};
use crate::tool::ToolSpec;
use crate::util::wildcard::fits;

impl McpServer {
    /// Starts or reaches the server, and asks for its tools.
    ///
    /// # Errors
    ///
    /// If a setting is wrong or names a tool that it lacks, or if it does not answer.
    pub async fn connect(self) -> Result<McpTools, McpError> {
        self.check()?;
        let (connections, offered) = Connections::open(self.clone()).await?;
        let connections = Arc::new(connections);
        let tools = self.choose(offered)?;
        let names = names::valid(&self.prefix, tools.keys().map(String::as_str));
        let tools = tools.into_iter().zip(names).map(|((own_name, tool), name)| {
            Arc::new(McpTool {
                spec: self.spec(name, &tool),
                own_name,
                connections: Arc::clone(&connections),
            })
        });
        Ok(McpTools(tools.collect()))
    }

    fn check(&self) -> Result<(), McpError> {
        let for_program = !self.args.is_empty() || !self.env.is_empty() || self.directory.is_some();
        let why = match self.address {
            Address::Program(_) if !self.headers.is_empty() => {
                "is a program, so it takes no headers; give it variables"
            }
            Address::Url(_) if for_program => {
                "is a URL, so it takes no arguments, variables or directory; give it headers"
            }
            _ if !names::is_prefix(&self.prefix) => {
                "needs a prefix of up to 32 ASCII letters, digits, `_` and `-` that starts with a \
                 letter or `_`"
            }
            _ => return Ok(()),
        };
        Err(self.misconfigured(why))
    }

    fn choose(&self, offered: Vec<Tool>) -> Result<BTreeMap<String, Tool>, McpError> {
        let mut tools: BTreeMap<_, _> =
            offered.into_iter().map(|tool| (tool.name.to_string(), tool)).collect();
        // A name that fits no tool may be a misspelling of one that was to be left out.
        let mut patterns = self.only.iter().flatten().chain(&self.except);
        let unknown = patterns.find(|it| *it != "*" && !tools.keys().any(|name| fits(it, name)));
        let unknown = unknown.or(self.idempotent.iter().find(|name| !tools.contains_key(*name)));
        if let Some(unknown) = unknown {
            let known = tools.into_keys().collect::<Vec<_>>().join(", ");
            return Err(self.misconfigured(format!("has no tool `{unknown}`; it has: {known}")));
        }
        tools.retain(|name, _| {
            let names_it = |patterns: &BTreeSet<String>| patterns.iter().any(|it| fits(it, name));
            self.only.as_ref().is_none_or(names_it) && !names_it(&self.except)
        });
        Ok(tools)
    }

    fn spec(&self, name: String, tool: &Tool) -> ToolSpec {
        // Servers leave these out for a tool without arguments, and model services insist on them.
        let mut schema = (*tool.input_schema).clone();
        schema.entry("type").or_insert(json!("object"));
        schema.entry("properties").or_insert(json!({}));
        schema.remove("$schema");
        let description = tool.description.as_deref().or(tool.title.as_deref());
        let mut spec = ToolSpec::new(name, description.unwrap_or(&tool.name), schema);
        if let Some(timeout) = self.timeout {
            spec = spec.timeout(timeout);
        }

        let mut hints =
            tool.annotations.iter().flat_map(|it| [it.read_only_hint, it.idempotent_hint]);
        let trusted = self.trusts_hints && hints.any(|hint| hint == Some(true));
        if trusted || self.idempotent.contains(&*tool.name) { spec.idempotent() } else { spec }
    }
}
