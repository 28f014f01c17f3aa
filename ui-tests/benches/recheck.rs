//! How long `cargo check` takes after an edit, in a crate with 100 agents and 200 tools.

use std::fmt::Write as _;
use std::io;
use std::time::{Duration, Instant};

use zeitlich_ui_tests::Scratch;

const AGENTS: usize = 100;
const TOOLS: usize = 200;
const ROUNDS: usize = 7;

/// What happens to the prompt at the top of the file.
enum Edit {
    InPlace,
    Longer,
}

fn main() -> io::Result<()> {
    let scratch = Scratch::new(env!("CARGO_TARGET_TMPDIR"), "recheck", "zeitlich")?;
    println!("{AGENTS} agents and {TOOLS} tools; median (least to most) of {ROUNDS} rounds");
    for (what, edit, incremental) in [
        ("an edit that moves no other code", Edit::InPlace, true),
        ("an edit that moves all code", Edit::Longer, true),
        ("no incremental cache", Edit::Longer, false),
    ] {
        let setting = format!("profile.dev.package.recheck.incremental={incremental}");
        let mut times = Vec::new();
        for round in 0..=ROUNDS {
            let prompt = match edit {
                Edit::InPlace => round.to_string(),
                Edit::Longer => "More.\n".repeat(round),
            };
            times.push(check(&scratch, &source(&prompt), &setting)?);
        }
        // The first round fills the caches.
        let times = &mut times[1..];
        times.sort();
        let (median, least, most) = (times[ROUNDS / 2], times[0], times[ROUNDS - 1]);
        println!("{what}: {median:.2?} ({least:.2?} to {most:.2?})");
    }
    Ok(())
}

fn check(scratch: &Scratch, source: &str, setting: &str) -> io::Result<Duration> {
    let start = Instant::now();
    match scratch.compile(source, &["check", "--config", setting])?.first() {
        Some(diagnostic) => Err(io::Error::other(format!("{diagnostic:?}"))),
        None => Ok(start.elapsed()),
    }
}

fn source(prompt: &str) -> String {
    let mut source = format!(
        "use zeitlich::prelude::*;
        const PROMPT: &str = \"{prompt}\";
        #[sandbox_slot(caps = [pause, resume, fork])]
        pub struct Lab;\n"
    );
    for tool in 0..TOOLS {
        let _ = writeln!(
            source,
            "/// Reads a file.
            #[tool(idempotent)]
            pub async fn tool_{tool}(
                /// Its path.
                path: String,
                /// How many bytes to read.
                limit: Option<usize>,
                files: &Files,
            ) -> Result<usize, ToolError> {{
                Ok(files.read(&path).await?.len().min(limit.unwrap_or({tool})))
            }}"
        );
    }
    // Each lead has one subagent, and all have ten tools.
    for pair in 0..AGENTS / 2 {
        let tools = (0..10).map(|at| format!("tool_{}", (pair * 4 + at) % TOOLS));
        let tools = tools.collect::<Vec<_>>().join(", ");
        let _ = writeln!(
            source,
            "subagent! {{
                /// Helps.
                pub Helper{pair} {{
                    system: PROMPT,
                    tools: [{tools}],
                    sandbox: Lab {{ source: inherit, continuation: fork }},
                }}
            }}
            agent! {{
                pub Lead{pair} {{
                    system: PROMPT,
                    tools: [{tools}],
                    subagents: [Helper{pair}],
                    sandbox: Lab {{ mode: continue, shutdown: pause }},
                }}
            }}"
        );
    }
    source
}
