//! `AGENTS.md`: what a project tells the coding agent.
//!
//! The file is read through the sandbox when a run starts, and kept in the thread's state. So a link
//! cannot lead out of the workspace, and the system prompt stays the same for the whole run.

use serde_json::{Map, Value};

use crate::hook::{Draft, HookResult, Hooks};
use crate::sandbox::{FileKind, Files};
use crate::tool::CallContext;

const NAME: &str = "AGENTS.md";
const MAX_BYTES: u64 = 256 << 10;
/// Its key in the state, which in an imported thread has others too.
const KEY: &str = "zeitlich.instructions";

type State = Map<String, Value>;

pub(super) struct ProjectInstructions;

impl Hooks for ProjectInstructions {
    fn only_reads(&self) -> bool {
        true
    }

    async fn run_started(&self, context: &CallContext) -> HookResult {
        let (Ok(files), Ok(mut state)) = (context.borrow::<Files>(), context.state::<State>())
        else {
            return Ok(());
        };
        let section = match read(&files).await {
            Ok(text) if text.is_empty() => None,
            Ok(text) => {
                context.progress(format!("read {NAME}"));
                Some(format!("The project's {NAME} gives these instructions:\n\n{text}"))
            }
            Err(why) => {
                context.progress(format!("warning: {NAME} is not read: {why}"));
                Some(format!("The project's {NAME} could not be read: {why}."))
            }
        };
        if state.remove(KEY).as_ref().and_then(Value::as_str) == section.as_deref() {
            return Ok(());
        }
        state.extend(section.map(|section| (KEY.to_owned(), section.into())));
        context.set_state(&state)
    }

    async fn before_request(&self, draft: &mut Draft<'_>, context: &CallContext) -> HookResult {
        let state = context.state::<State>().unwrap_or_default();
        if let Some(section) = state.get(KEY).and_then(Value::as_str) {
            draft.system = format!("{}\n{section}\n", draft.system).into();
        }
        Ok(())
    }
}

/// Empty if there is no such file.
async fn read(files: &Files) -> Result<String, String> {
    let entries = files.list(".").await.map_err(|why| why.to_string())?;
    // Capitals sort first, so the usual spelling wins.
    let Some(entry) = entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(NAME)) else {
        return Ok(String::new());
    };
    let found = files.stat(&entry.name).await.map_err(|why| why.to_string())?;
    if found.kind != FileKind::File {
        return Err("it is not a regular file".to_owned());
    }
    if found.size > MAX_BYTES {
        return Err(format!("it is larger than {} KiB; shorten it", MAX_BYTES >> 10));
    }
    let bytes = files.read(&entry.name).await.map_err(|why| why.to_string())?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("it is not UTF-8 text; save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").trim().into())
}
