//! The `check` command.

use serde_json::json;

use super::error::FAILED;
use super::models::ModelChoice;
use super::settings::Settings;
use super::{CliError, Program, terminal};
use crate::{Error, Problem, ProblemKind, Runtime};

/// Problems are printed as they are found, since there may be one for each of very many runs.
pub(super) async fn run(
    program: &Program,
    model: Option<ModelChoice>,
    json: bool,
) -> Result<u8, CliError> {
    let model = if model.is_some() { model } else { program.model_in_variable()? };
    let runtime = program.defaulting_to(model).open_to_read().await?;
    let (mut check, mut problems) = (runtime.check().await?, 0_u64);
    while let Some(problem) = check.next_problem().await? {
        if may_be_mcp_tool(&runtime, &problem).await? {
            terminal::note(format_args!(
                "passed over, since --mcp may give that tool: {problem}\n"
            ));
            continue;
        }
        problems += 1;
        if json {
            let Problem { namespace, thread_id, run_id, kind, message, .. } = problem;
            let shown = json!({
                "namespace": namespace,
                "thread_id": thread_id,
                "run_id": run_id,
                "kind": kind,
                "message": message,
            });
            terminal::print_json_text(&format!(
                "{}\n{shown}",
                if problems == 1 { OPENING } else { "," }
            ))?;
        } else {
            terminal::print(&format!("{problem}\n"))?;
        }
    }
    let (runs, threads) = (check.runs(), check.threads());
    if json {
        let start = if problems == 0 { OPENING } else { "\n" };
        terminal::print_json_text(&format!("{start}],\"runs\":{runs},\"threads\":{threads}}}\n"))?;
    } else {
        terminal::note(format_args!(
            "open runs: {runs}, threads: {threads}, problems: {problems}\n"
        ));
    }
    Ok(if problems == 0 { 0 } else { FAILED })
}

const OPENING: &str = r#"{"problems":["#;

/// The tools of `--mcp` are unknown, since a check starts no server.
async fn may_be_mcp_tool(runtime: &Runtime, problem: &Problem) -> Result<bool, Error> {
    let Some(run) = problem.run_id.as_ref().filter(|_| problem.kind == ProblemKind::Tool) else {
        return Ok(false);
    };
    let run = runtime.any_namespace(&problem.namespace).run_info(run).await?;
    Ok(Settings::of(&run.metadata).mcp.is_some())
}
