//! Forks a sandbox three ways, lets an agent try in each, scores each with a command, and goes on
//! in the winner's. Kill it at any point and start it again: no fork is left behind.

use zeitlich::prelude::*;
use zeitlich::serde_json::json;
use zeitlich::testing::{Answer, ScriptedModel};

/// Prints how many of the numbers from 1 to 9 `double.sh` doubles.
const TESTS: &str =
    r#"for n in 1 2 3 4 5 6 7 8 9; do [ "$(sh double.sh $n)" = $((n * 2)) ] && echo; done | wc -l"#;

/// Counts the tests that pass.
#[tool(idempotent)]
async fn score(shell: &Shell) -> Result<u32, ToolError> {
    Ok(shell.exec("sh tests.sh").await?.stdout.trim().parse()?)
}

/// Reads the solution.
#[tool(idempotent)]
async fn solution(files: &Files) -> Result<String, ToolError> {
    Ok(files.read_to_string("double.sh").await?)
}

subagent! {
    /// Writes `double.sh`.
    Coder { system: "You write double.sh.", tools: [FileWrite], sandbox: inherit }
}

/// One try, in a fork that stays until the parent has chosen.
#[workflow(sandbox = Local { source: inherit, continuation: fork, shutdown: keep_until_parent_close })]
async fn attempt(flow: &Flow, idea: String) -> Result<u32, FlowError> {
    flow.agent::<Coder>("write", &idea).await?;
    flow.call("score", score::with()).await
}

#[workflow(sandbox = Local)]
async fn best_of(flow: &Flow, ideas: Vec<String>) -> Result<String, FlowError> {
    flow.call("tests", FileWrite::with("tests.sh".into(), TESTS.into())).await?;
    let name = |number: usize| format!("attempt-{number}");
    let tries = ideas.iter().enumerate().map(|(at, idea)| flow.workflow::<attempt>(name(at), idea));
    let scores = flow.all(4, tries).await?;
    let best = (0..scores.len()).max_by_key(|at| scores[*at]).ok_or("there is no idea")?;
    flow.adopt("adopt", name(best)).await?;
    let script = flow.call("read", solution::with()).await?;
    Ok(format!("the scores are {scores:?}, and the best is: {script}"))
}

#[tokio::main]
async fn main() -> Result<(), zeitlich::Error> {
    // The scripted model writes the idea that it is given.
    let model = ScriptedModel::from_fn(|request| match request.messages {
        [idea] => {
            let content = format!("echo $(({}))", idea.text());
            Answer::call("FileWrite", json!({"path": "double.sh", "content": content}))
        }
        _ => Answer::text("Written."),
    });
    let builder = Runtime::builder().workflow::<best_of>().model(model);
    let runtime =
        builder.provider(Local::new("target/best-of")).embedded("target/best-of.db").await?;

    let ideas = ["$1 + 2", "$1 * 2", "$1 * $1"].map(str::to_owned);
    let request = best_of::request(&ideas.into()).id("double");
    println!("{}", runtime.run::<best_of>(request).await?.into_output()?);
    Ok(())
}
