//! Generates the tables of `capabilities.md` from the library's rules. `UPDATE_EXPECT=1` writes them.

use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use zeitlich::__private::{Outline, SandboxSettings, Setting, check};
use zeitlich_ui_tests::Basic;

const SHUTDOWNS: [&str; 6] =
    ["destroy", "keep", "pause", "snapshot", "keep_until_parent_close", "pause_until_parent_close"];

fn word<T: DeserializeOwned>(word: &str) -> T {
    serde_json::from_value(word.into()).expect("a word of the sandbox block")
}

/// What a block needs: what the check finds lacking in a provider that has nothing.
fn needs(outline: Outline, block: &[(&str, &str)]) -> String {
    let given = || block.iter().filter(|(_, value)| !value.is_empty());
    let settings = given().fold(SandboxSettings::new(), |settings, (key, value)| match word(key) {
        Setting::Mode => settings.mode(word(value)),
        Setting::Source => settings.source(word(value)),
        Setting::Continuation => settings.continuation(word(value)),
        Setting::Init => settings.init(word(value)),
        Setting::Shutdown => settings.shutdown(word(value)),
        _ => settings.checkpoint(word(value)),
    });
    let outline = outline.sandbox::<Basic>("Basic", settings);
    let Some(mistake) = given().find_map(|(key, _)| check::setting(&outline, word(key))) else {
        return "nothing".to_owned();
    };
    let lacking = mistake.as_str().lines().next().and_then(|line| line.split_once("lacks: "));
    lacking.map_or("*error*", |(_, lacking)| lacking).to_owned()
}

/// A row for each set of values of `keys`, and a column for each of `values` of `across`.
fn table(
    outline: Outline,
    keys: &[&str],
    rows: &[&[&str]],
    across: &str,
    values: &[&str],
) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let code =
        |word: &&str| if word.is_empty() { "omitted".to_owned() } else { format!("`{word}`") };
    let mut table = line(keys.iter().chain(values).map(code).collect());
    table += &line(vec!["---".to_owned(); keys.len() + values.len()]);
    for row in rows {
        let cells = values.iter().map(|value| {
            let block = keys.iter().copied().zip(row.iter().copied()).chain([(across, *value)]);
            needs(outline, &block.collect::<Vec<_>>())
        });
        table += &line(row.iter().map(code).chain(cells).collect());
    }
    table
}

fn sections() -> [(&'static str, String); 4] {
    let (agent, subagent) = (Outline::agent("A", ""), Outline::subagent("S", ""));
    let modes: &[&[_]] = &[&["new"], &["continue"], &["fork"], &["from_snapshot"], &["inherit"]];
    let starts: &[&[_]] = &[
        &["own", "", "per_call"],
        &["own", "", "once"],
        &["own", "continue", "per_call"],
        &["own", "continue", "once"],
        &["own", "fork", "per_call"],
        &["own", "fork", "once"],
        &["own", "snapshot", "per_call"],
        &["own", "snapshot", "once"],
        &["inherit", "continue", ""],
        &["inherit", "fork", ""],
        &["inherit", "snapshot", ""],
    ];
    let keys = ["source", "continuation", "init"];
    let error = include_str!("subagent/fail/continue_without_pause.stderr").replace("\r\n", "\n");
    [
        ("error", format!("```text\n{error}```\n")),
        ("agent", table(agent, &["mode"], modes, "shutdown", &SHUTDOWNS)),
        ("subagent", table(subagent, &keys, starts, "shutdown", &SHUTDOWNS)),
        ("checkpoint", table(agent, &["mode"], modes, "checkpoint", &["latest", "every_turn"])),
    ]
}

#[test]
fn the_page_shows_what_the_rules_say() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../zeitlich/docs/capabilities.md");
    let mut page = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    for (name, content) in sections() {
        let marker = format!("<!-- generated: {name} -->\n");
        let start = page.find(&marker).unwrap() + marker.len();
        let end = start + page[start..].find("<!-- end -->").unwrap();
        page.replace_range(start..end, &format!("\n{content}\n"));
    }
    expect_test::expect_file![path].assert_eq(&page);
}
