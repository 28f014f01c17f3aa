//! `--allow`: the calls that need no approval.

use std::collections::BTreeSet;
use std::iter::once;
use std::path::{Component, Path};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::util::wildcard::fits;

/// Redirections that write no file.
const HARMLESS: [&str; 5] = ["2>&1", "2>/dev/null", ">/dev/null", "2> /dev/null", "> /dev/null"];

/// A command with `*` for any text, a tool's name, or `TOOL(PATH)` with `*` for any text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pattern(String);

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pattern = Self(text.trim().to_owned());
        match pattern.command() {
            Some("") => Err("name a command, such as 'cargo test*', or a tool".to_owned()),
            Some(command) if command.contains('*') && !is_one_command(command) => {
                Err("a pattern with `*` is one plain command; give each its own --allow".to_owned())
            }
            _ => Ok(pattern),
        }
    }
}

impl Pattern {
    /// Refuses what is meant for a tool that is not among `tools`, and so would allow nothing.
    pub(super) fn check_tool(&self, tools: &BTreeSet<&str>) -> Result<(), String> {
        let name = self.of_tool().map_or(self.0.as_str(), |(tool, _)| tool);
        let is_word = name.chars().all(|it| it.is_ascii_alphanumeric() || "_-*".contains(it));
        let is_like_a_tool = name.starts_with(char::is_uppercase)
            || name.contains('_')
            || tools.iter().any(|tool| tool.eq_ignore_ascii_case(name));
        let is_command = self.of_tool().is_none() && !(is_word && is_like_a_tool);
        if tools.contains(name) || is_command && tools.contains("Bash") {
            return Ok(());
        }
        let known = Vec::from_iter(tools.iter().copied()).join(", ");
        let for_command =
            if tools.contains("Bash") { "; write a command as 'Bash(COMMAND)'" } else { "" };
        Err(format!(
            "--allow '{}': there is no tool `{name}`; the tools are {known}{for_command}",
            self.0
        ))
    }

    /// Its two parts, if it has the form `TOOL(ARGUMENT)`.
    fn of_tool(&self) -> Option<(&str, &str)> {
        let (tool, argument) = self.0.strip_suffix(')')?.split_once('(')?;
        let is_name = tool.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
        (is_name && !tool.is_empty()).then_some((tool, argument.trim()))
    }

    fn command(&self) -> Option<&str> {
        match self.of_tool() {
            Some((tool, command)) => (tool == "Bash").then_some(command),
            None => Some(&self.0),
        }
    }
}

pub(super) fn allows(patterns: &[Pattern], tool: &str, arguments: &Value) -> bool {
    if patterns.iter().any(|pattern| pattern.0 == tool) {
        return true;
    }
    if tool == "Bash" {
        let patterns = Vec::from_iter(patterns.iter().filter_map(Pattern::command));
        return arguments["command"].as_str().is_some_and(|it| allows_script(&patterns, it));
    }
    let Some(path) = arguments["path"].as_str() else { return false };
    let mut patterns = patterns.iter().filter_map(Pattern::of_tool);
    !Path::new(path).components().any(|part| part == Component::ParentDir)
        && patterns.any(|(name, it)| name == tool && fits(it, path.trim_start_matches("./")))
}

fn allows_script(patterns: &[&str], script: &str) -> bool {
    let is_allowed = |command: &Vec<&str>| {
        let mut patterns = patterns.iter().filter_map(|pattern| commands(pattern));
        patterns.any(|pattern| matches!(&pattern[..], [only] if fits_command(only, command)))
    };
    patterns.contains(&script.trim())
        || commands(script).is_some_and(|all| !all.is_empty() && all.iter().all(is_allowed))
}

fn is_one_command(script: &str) -> bool {
    commands(script).is_some_and(|all| all.len() == 1)
}

fn fits_command(pattern: &[&str], command: &[&str]) -> bool {
    let (Some(wanted), Some(program)) = (pattern.first(), command.first()) else { return false };
    // `ls*` must fit neither `ls=1 rm x` nor `ls/../bin/rm x`.
    let marks = |word: &str| word.matches(['=', '/']).count();
    marks(wanted) == marks(program)
        && fits(wanted, program)
        && fits(&pattern.join(" "), &command.join(" "))
}

/// The words of each command in a script, with their quotes.
///
/// None unless the script is nothing but such commands. Whatever could run or write something that
/// its words do not show is left to a person: substitutions, redirections, escapes and comments.
fn commands(script: &str) -> Option<Vec<Vec<&str>>> {
    let (mut all, mut words, mut rest) = (Vec::new(), Vec::new(), script);
    while let Some(next) = rest.chars().next() {
        let mut harmless = HARMLESS.iter().filter_map(|it| rest.strip_prefix(it));
        if let Some(after) = harmless.find(|after| after.is_empty() || after.starts_with(ends_word))
        {
            rest = after;
        } else if ends_word(next) {
            if !matches!(next, ' ' | '\t') {
                all.push(std::mem::take(&mut words));
            }
            rest = &rest[1..];
        } else {
            let (word, after) = rest.split_at(word_length(rest)?);
            words.push(word);
            rest = after;
        }
    }
    Some(all.into_iter().chain(once(words)).filter(|words| !words.is_empty()).collect())
}

fn ends_word(letter: char) -> bool {
    " \t\n;&|".contains(letter)
}

fn word_length(text: &str) -> Option<usize> {
    let mut quote = None;
    for (at, letter) in text.char_indices() {
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (Some('"'), '$' | '`' | '\\') => return None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(letter),
            (None, _) if ends_word(letter) => return Some(at),
            (None, _) if letter.is_alphanumeric() || "_-+=.,:/@%^~*?[]".contains(letter) => {}
            (None, _) => return None,
        }
    }
    quote.is_none().then_some(text.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(patterns: &[&str]) -> Vec<Pattern> {
        patterns.iter().map(|it| it.parse().unwrap()).collect()
    }

    fn runs(patterns: &[&str], command: &str) -> bool {
        allows(&parsed(patterns), "Bash", &json!({"command": command}))
    }

    #[test]
    fn a_pattern_allows_its_own_commands() {
        for command in [
            "cargo test",
            " cargo  test -p a --lib 'x; y' \"z | w\"\n",
            "cargo test 2>&1 | tail -20",
            "cargo test >/dev/null && cargo test --doc",
        ] {
            assert!(runs(&["cargo test*", "Bash(tail -*)"], command), "{command}");
        }
        assert!(runs(&["make > log; cat log"], "make > log; cat log"));
        assert!(runs(&["Bash"], "anything $(at all)"));
        assert!(runs(&["./scripts/* --check"], "./scripts/lint.sh src --check"));
    }

    #[test]
    fn nothing_rides_along_with_an_allowed_command() {
        for command in [
            "cargo test; rm -rf x",
            "cargo test && rm x",
            "cargo test || rm x",
            "cargo test | sh",
            "cargo test & rm x",
            "cargo test\nrm x",
            "cargo test $(rm x)",
            "cargo test \"$(rm x)\"",
            "cargo test `rm x`",
            "cargo test <(rm x)",
            "cargo test > src/lib.rs",
            "cargo test &> src/lib.rs",
            "cargo test >/dev/null.rs",
            "cargo test 2>&1x",
            "cargo test # '\nrm x # '",
            "cargo test \\'; rm x; echo \\'",
            "cargo test $'\\''; rm x; echo ''",
            "cargo test '",
            "RUSTC=rm cargo test",
            "ls=1 rm x",
            "ls/../bin/rm x",
            "ls() { rm x; }; ls",
            ";",
        ] {
            assert!(!runs(&["cargo test*", "ls*"], command), "{command}");
        }
        assert!(!runs(&["cargo test"], "cargo test --release"));
    }

    /// Bash is the judge: with no `PATH`, it names every program that it is asked for.
    #[test]
    #[cfg(target_os = "linux")]
    fn bash_starts_no_other_program_for_an_allowed_script() {
        let pieces = [
            " ", " ", "ok", "ok ", "evil", "'", "\"", ";", "&", "|", "\n", "\\", "#", "$", "(",
            ")", "`", ">", "2>&1", "=", "[", "]", "*", "\r", "{", "}",
        ];
        let (mut random, directory) = (fastrand::Rng::with_seed(1), tempfile::tempdir().unwrap());
        let scripts = std::iter::repeat_with(|| {
            let tail = (0..random.usize(3..9)).map(|_| pieces[random.usize(..pieces.len())]);
            format!("ok {}", tail.collect::<String>())
        });
        for script in scripts.filter(|it| it.contains("evil") && runs(&["ok *"], it)).take(200) {
            let mut bash = std::process::Command::new("/bin/bash");
            bash.args(["-c", &format!("PATH=/none; ok() {{ :; }}\n{script}\nwait")]);
            let output = bash.env_clear().current_dir(&directory).output().unwrap();
            assert!(!String::from_utf8_lossy(&output.stderr).contains("not found"), "{script:?}");
            assert_eq!(directory.path().read_dir().unwrap().count(), 0, "{script:?}");
        }
    }

    #[test]
    fn a_tool_is_allowed_by_its_whole_name_or_for_some_paths() {
        let patterns = parsed(&["FileWrite", "FileEdit(src/*.rs)", "git*"]);
        let on = |tool, path| allows(&patterns, tool, &json!({"path": path}));
        assert!(on("FileWrite", "any") && on("FileEdit", "./src/a/b.rs"));
        assert!(!on("FileEdit", "build.rs") && !on("FileEdit", "src/../build.rs"));
        assert!(!on("FileMultiEdit", "src/a.rs") && !on("github_delete", "git"));
    }

    #[test]
    fn a_pattern_for_a_tool_that_is_not_there_is_refused() {
        let check = |pattern, tools: &[&str]| {
            parsed(&[pattern])[0].check_tool(&tools.iter().copied().collect())
        };
        let tools = ["Bash", "FileEdit", "notes_add"];
        for pattern in ["FileEdit(a)", "notes_add", "make", "git*", "Rscript a.R", "Bash(pg_dump)"]
        {
            assert_eq!(check(pattern, &tools), Ok(()));
        }
        for pattern in ["Edit", "edit(src/*)", "fileedit", "File*", "notes_ad", "notes_*"] {
            assert!(check(pattern, &tools).is_err(), "{pattern}");
        }
        assert!(check("make", &["FileEdit"]).is_err());
    }

    #[test]
    fn a_pattern_that_could_never_fit_is_refused() {
        for pattern in [" ", "Bash()", "cargo test* && ls", "echo * > log"] {
            assert!(pattern.parse::<Pattern>().is_err(), "{pattern}");
        }
    }
}
