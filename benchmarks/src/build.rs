//! What a first `cargo build` costs, beside a program with the crates that any such one needs.

use std::fs;
use std::path::Path;
use std::process::Command;

use harness::Result;

use crate::ROOT;
use crate::bench::{Bench, scratch};
use crate::contender::succeed;
use crate::report::{Target, heading, row};

const BASELINE: &str = r#"
reqwest = { version = "0.13", features = ["json"] }
rusqlite = { version = "*", features = ["bundled"] }
schemars = "1"
serde = { version = "1", features = ["derive"] }
"#;

const NO_AGENT: &str = "#[tokio::main] async fn main() {}";

const ONE_AGENT: &str = r#"
use zeitlich::prelude::*;

/// Gives a price.
#[tool]
async fn price(item: String) -> usize { item.len() }

agent! { Clerk { system: "You sell tea.", tools: [price] } }

#[tokio::main]
async fn main() -> Result<(), zeitlich::Error> {
    let runtime = Runtime::builder().model(Anthropic::from_env("model")?).agent::<Clerk>();
    runtime.embedded("db").await?.run::<Clerk>("Tea?").await.map(drop)
}
"#;

pub fn first_builds(_: &Bench) -> Result<Vec<Target>> {
    let path = serde_json::to_string(&Path::new(ROOT).join("../zeitlich"))?;
    let zeitlich = |more| format!("zeitlich = {{ path = {path} {more} }}");
    let smallest = r#", default-features = false, features = ["anthropic", "sqlite"]"#;
    heading("a first build", &["CPU seconds", "of them for other crates", "times the baseline"]);
    let (baseline, _) = build(BASELINE, NO_AGENT)?;
    row("baseline", &[baseline, baseline, 1.0]);
    let ratio = |name, more| -> Result<f64> {
        let (all, own) = build(&zeitlich(more), ONE_AGENT)?;
        row(name, &[all, all - own, all / baseline]);
        Ok(all / baseline)
    };
    let (smallest, default) = (ratio("anthropic, sqlite", smallest)?, ratio("default", "")?);
    Ok(vec![
        Target::at_most("a first build, default features: times the baseline", default, 1.75),
        Target::at_most("a first build, anthropic and sqlite: times the baseline", smallest, 1.3),
    ])
}

/// The CPU seconds of a new project's build, and how many of them zeitlich and the program take.
fn build(dependencies: &str, program: &str) -> Result<(f64, f64)> {
    let project = scratch()?;
    let (project, manifest) = (project.path(), project.path().join("Cargo.toml"));
    let package = "[package]\nname = 'program'\nedition = '2024'\n[workspace]\n[dependencies]";
    let tokio = "tokio = { version = '1', features = ['macros', 'rt-multi-thread'] }";
    fs::write(&manifest, [package, tokio, dependencies].join("\n"))?;
    fs::copy(Path::new(ROOT).join("../Cargo.lock"), project.join("Cargo.lock"))?;
    fs::create_dir(project.join("src"))?;
    fs::write(project.join("src/main.rs"), program)?;
    let cargo = |arguments: &[&str]| -> Result<f64> {
        let (before, mut cargo) = (cpu_seconds_of_children()?, Command::new(env!("CARGO")));
        // A crate from a registry is never compiled incrementally.
        cargo.env("CARGO_INCREMENTAL", "0").env("CARGO_TARGET_DIR", project.join("target"));
        succeed(cargo.args(arguments).args(["--quiet", "--manifest-path"]).arg(&manifest))?;
        Ok(cpu_seconds_of_children()? - before)
    };
    cargo(&["fetch"])?;
    let all = cargo(&["build"])?;
    if program == NO_AGENT {
        return Ok((all, 0.0));
    }
    cargo(&["clean", "--package", "zeitlich", "--package", "zeitlich-macros"])?;
    Ok((all, cargo(&["build"])?))
}

fn cpu_seconds_of_children() -> Result<f64> {
    harness::seconds_in_stat(13)
}
