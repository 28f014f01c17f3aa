//! From a server's settings to its tools.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::access::Access;
use super::call::Client;
use super::catalog::Catalog;
use super::connection::{Connection, Opening};
use super::schema::{self, Converted};
use super::server::Address;
use super::tool::McpTool;
use super::{McpError, McpServer, McpTools, names};
use crate::tool::ToolSpec;
use crate::util::wildcard::fits;

impl McpServer {
    /// Starts or reaches the server, and asks for its tools.
    ///
    /// # Errors
    ///
    /// If a setting is wrong or names a tool that it lacks, if it does not answer, or if it lists
    /// its tools only after a [sign-in](McpError::sign_in_url).
    pub async fn connect(self) -> Result<McpTools, McpError> {
        self.check()?;
        let (connection, catalog) = Box::pin(self.open_for_lister()).await?;
        let chosen = self.choose(catalog.tools)?;
        let takes_all =
            self.except.is_empty() && self.only.as_ref().is_none_or(|only| only.contains("*"));
        let has_resources = catalog.has_resources && self.takes_resources.unwrap_or(takes_all);
        let instructions = catalog.instructions.filter(|_| self.takes_instructions);

        let names = names::valid(&self.prefix, chosen.keys().map(String::as_str));
        let client = Arc::new(Client::new(self, connection));
        let server = &client.server;
        let mut tools = Vec::new();
        for ((own_name, tool), name) in chosen.into_iter().zip(names) {
            match schema::convert(&tool["inputSchema"]) {
                Ok(Converted { schema, own_arguments }) => {
                    let (spec, client) =
                        (server.spec(name, &own_name, &tool, schema), Arc::clone(&client));
                    tools.push(Arc::new(McpTool { spec, own_name, own_arguments, client }));
                }
                Err(why) => tracing::warn!(
                    "the tool `{name}` of the MCP server `{}` is left out, since its schema {why}",
                    server.name
                ),
            }
        }
        Ok(McpTools { client, tools, instructions, has_resources })
    }

    async fn open_for_lister(&self) -> Result<(Connection, Catalog), McpError> {
        let mut access = Access::new(self, self.lister.clone());
        loop {
            let given = access.given().await.map_err(|why| {
                self.unavailable(format_args!(
                    "there are no credentials to list its tools with: {why}"
                ))
            });
            let credentials = access.complete(given?).await?;
            match Connection::open(self, &credentials, Opening::Probe).await {
                Err(error) => access.recover(error, None).await?,
                opened => return opened,
            }
        }
    }

    fn check(&self) -> Result<(), McpError> {
        let for_program = !self.args.is_empty() || !self.env.is_empty() || self.directory.is_some();
        let why = match self.address {
            Address::Program(_) if !self.headers.is_empty() => {
                "is a program, so it takes no headers; give it variables"
            }
            Address::Program(_) if self.oauth.is_some() => {
                "is a program, so it takes no OAuth; give it variables"
            }
            _ if self.is_shared && self.user_of.is_some() => {
                "cannot be both `shared` and `per_user`; remove one"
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

    fn choose(
        &self,
        mut tools: BTreeMap<String, Value>,
    ) -> Result<BTreeMap<String, Value>, McpError> {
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

    fn spec(&self, name: String, own_name: &str, tool: &Value, schema: Value) -> ToolSpec {
        let mut texts =
            ["description", "title"].into_iter().filter_map(|field| tool[field].as_str());
        let description = texts.find(|text| !text.trim().is_empty()).unwrap_or(own_name);
        let mut spec = ToolSpec::new(name, description, schema);
        if let Some(timeout) = self.timeout {
            spec = spec.timeout(timeout);
        }

        let is_hinted =
            ["readOnlyHint", "idempotentHint"].iter().any(|it| tool["annotations"][it] == true);
        let may_repeat = self.trusts_hints && is_hinted || self.idempotent.contains(own_name);
        if may_repeat { spec.idempotent() } else { spec }
    }
}
