//! One server's entry, in our words or another client's.
//!
//! A field that is not known here may restrict the server, so it is refused.

use std::path::Path;
use std::time::Duration;

use super::fields::Fields;
use super::{address, sign_in};
use crate::mcp::{McpServer, OAuth};

const SWITCHES: &[(&str, bool)] = &[("disabled", false), ("enabled", true), ("isActive", true)];
const ONLY: &[&str] = &["only", "includeTools", "allowedTools", "enabledTools"];
const EXCEPT: &[&str] =
    &["except", "excludeTools", "disabledTools", "disallowedTools", "blockedTools"];
/// They describe a server or grant it something, so leaving them aside allows nothing.
const IGNORED: &[&str] = &[
    "alwaysAllow",
    "autoApprove",
    "comment",
    "description",
    "dev",
    "gallery",
    "icon",
    "name",
    "note",
    "required",
    "source",
    "title",
    "trust",
    "version",
    "watchPaths",
];
/// Clients that count `timeout` in seconds allow an hour at most. The others count milliseconds.
const MAX_TIMEOUT_SECONDS: u64 = 3600;

/// None if it is switched off.
pub(super) fn server(
    mut fields: Fields<'_>,
    base: &Path,
    oauth: Option<&OAuth>,
) -> Result<Option<McpServer>, String> {
    for (name, on) in SWITCHES {
        if fields.flag(name)?.is_some_and(|it| it != *on) {
            return Ok(None);
        }
    }
    let server = sign_in::add(address::server(&mut fields, base)?, &mut fields, oauth)?;
    let mut server = time_limits(choose_tools(server, &mut fields)?, &mut fields)?
        .idempotent(fields.list("idempotent")?.unwrap_or_default())
        .prefix(fields.text("prefix")?.unwrap_or_default());
    server.is_shared = fields.flag("shared")?.unwrap_or(false);
    server.takes_resources = fields.flag("resources")?;
    server.takes_instructions = fields.flag("instructions")?.unwrap_or(true);
    server.takes_questions = fields.flag("elicitation")?.unwrap_or(true);
    server.trusts_workspace = fields.flag("trustWorkspace")?.unwrap_or(false);
    for name in IGNORED {
        fields.take(name);
    }
    if let Some(name) = fields.first_unread() {
        return Err(format!(
            "the field `{name}` is not supported, and may restrict the server; remove it, or write \
             `_{name}` to have it ignored"
        ));
    }
    server.secrets = fields.from_environment;
    Ok(Some(server))
}

fn choose_tools(mut server: McpServer, fields: &mut Fields<'_>) -> Result<McpServer, String> {
    let mut only = Vec::new();
    for name in ONLY {
        only.extend(fields.list(name)?);
    }
    for name in EXCEPT {
        server = server.except(fields.list(name)?.unwrap_or_default());
    }
    match fields.take("tools") {
        Some((_, tools)) if tools.is_object() => {
            let mut lists = Fields::of(tools, fields.placeholders)?;
            only.extend(lists.list("include")?);
            server = server.except(lists.list("exclude")?.unwrap_or_default());
            if let Some(name) = lists.first_unread() {
                return Err(format!("`tools` takes `include` and `exclude`, not `{name}`"));
            }
        }
        Some((name, tools)) => only.push(fields.list_in(name, tools)?),
        None => {}
    }
    match &only[..] {
        [] => Ok(server),
        [tools] => Ok(server.only(tools)),
        _ => Err("it has several lists of the tools to take; keep one".to_owned()),
    }
}

fn time_limits(mut server: McpServer, fields: &mut Fields<'_>) -> Result<McpServer, String> {
    let in_either_unit = |number| match number {
        ..=MAX_TIMEOUT_SECONDS => Duration::from_secs(number),
        _ => Duration::from_millis(number),
    };
    let in_seconds = fields.number("toolTimeoutSec")?.map(Duration::from_secs);
    server.timeout =
        fields.number("timeout")?.map(in_either_unit).into_iter().chain(in_seconds).min();
    if let Some(milliseconds) = fields.number("startupTimeoutMs")? {
        server = server.connect_timeout(Duration::from_millis(milliseconds));
    }
    if let Some(seconds) = fields.number("startupTimeoutSec")? {
        server = server.connect_timeout(Duration::from_secs(seconds));
    }
    Ok(server)
}
