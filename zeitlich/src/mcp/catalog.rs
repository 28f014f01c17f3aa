//! What a server offers. It is read as plain JSON, so that one odd tool does not hide the others.

use std::collections::{BTreeMap, BTreeSet};

use rmcp::model::{ClientRequest, CustomRequest};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};

const MAX_PAGES: usize = 1000;

pub(super) struct Catalog {
    /// By name.
    pub(super) tools: BTreeMap<String, Value>,
    pub(super) instructions: Option<String>,
    pub(super) has_resources: bool,
}

impl Catalog {
    pub(super) async fn of(server: &Peer<RoleClient>) -> Result<Self, ServiceError> {
        let info = server.peer_info();
        let has_tools = info.as_ref().is_none_or(|it| it.capabilities.tools.is_some());
        Ok(Self {
            tools: if has_tools { tools(server).await? } else { BTreeMap::new() },
            has_resources: info.as_ref().is_some_and(|it| it.capabilities.resources.is_some()),
            instructions: info.and_then(|it| it.instructions.clone()),
        })
    }
}

async fn tools(server: &Peer<RoleClient>) -> Result<BTreeMap<String, Value>, ServiceError> {
    let (mut tools, mut cursors, mut params) = (BTreeMap::new(), BTreeSet::new(), json!({}));
    while cursors.len() < MAX_PAGES {
        let request = CustomRequest::new("tools/list", Some(params));
        let page = json!(server.send_request(ClientRequest::CustomRequest(request)).await?);
        for tool in page["tools"].as_array().into_iter().flatten() {
            match tool["name"].as_str() {
                Some(name) => drop(tools.insert(name.to_owned(), tool.clone())),
                None => tracing::warn!("an MCP tool is left out, since it has no name"),
            }
        }
        // Some servers end the list with an empty cursor, or with the last one again.
        match page["nextCursor"].as_str() {
            Some(cursor) if !cursor.is_empty() && cursors.insert(cursor.to_owned()) => {
                params = json!({"cursor": cursor});
            }
            _ => return Ok(tools),
        }
    }
    Err(ServiceError::ListPaginationExceeded { max_pages: MAX_PAGES })
}
