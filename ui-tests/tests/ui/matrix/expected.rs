//! What each configuration needs, written from the specification and not from the rule table.

use super::Block;

/// The capabilities that a block needs, or nothing if no provider can run it.
pub(super) type Needs = Option<Vec<&'static str>>;

pub(super) fn agent(block: &Block) -> Needs {
    let shutdown = block.get("shutdown");
    if shutdown.ends_with("until_parent_close") {
        return None;
    }
    let mode: &[_] = match block.get("mode") {
        "inherit" => return not_owned(block),
        "fork" => &["fork"],
        "from_snapshot" => &["restore"],
        _ => &[],
    };
    Some([mode, exit(shutdown), checkpoint(block)].concat())
}

pub(super) fn subagent(block: &Block) -> Needs {
    let shutdown = block.get("shutdown");
    let (a, b): (&[_], &[_]) = match shutdown {
        "" | "destroy" | "snapshot" | "pause_until_parent_close" => {
            (&["pause", "resume"], &["pause"])
        }
        "pause" => (&["pause"], &["pause"]),
        _ => (&[], &[]),
    };
    let inherits = block.get("source") == "inherit";
    let needs = match (inherits, block.get("continuation"), block.get("init")) {
        (true, "" | "continue", "") => return not_owned(block),
        (true, "fork", "") => [&["fork"], exit(shutdown)].concat(),
        (true, ..) | (false, "", "once") => return None,
        (false, "", _) => exit(shutdown).to_vec(),
        (false, "continue", _) => a.to_vec(),
        (false, "fork", "once") => [&["fork"], b].concat(),
        (false, "fork", _) => [&["fork"], exit(shutdown)].concat(),
        (false, ..) => vec!["snapshot", "restore"],
    };
    Some([&needs, checkpoint(block)].concat())
}

fn exit(shutdown: &str) -> &'static [&'static str] {
    match shutdown {
        "pause" | "pause_until_parent_close" => &["pause"],
        "snapshot" => &["snapshot"],
        _ => &[],
    }
}

fn checkpoint(block: &Block) -> &'static [&'static str] {
    if block.get("checkpoint").is_empty() { &[] } else { &["snapshot", "restore"] }
}

/// Somebody else's sandbox needs nothing, and cannot be checkpointed.
fn not_owned(block: &Block) -> Needs {
    block.get("checkpoint").is_empty().then(Vec::new)
}
