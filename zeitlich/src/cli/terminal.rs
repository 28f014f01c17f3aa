//! Writing text that came from models and tools.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde_json::Value;

use super::CliError;

/// Whether it could command the terminal, or hide or reorder text, such as a command to approve.
///
/// Joiners and variation selectors pass, since scripts and emoji need them.
fn is_hidden(letter: char) -> bool {
    let sets_direction = matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let has_no_width = matches!(letter, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    letter.is_control() || sets_direction || has_no_width
}

/// Shows what is [hidden](is_hidden) as escapes.
pub(super) fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            _ if is_hidden(letter) => shown.extend(letter.escape_default()),
            _ => shown.push(letter),
        }
    }
    shown
}

/// The start of `text` on one line.
pub(super) fn one_line(text: &str, limit: usize) -> String {
    crate::util::text::excerpt(text.trim(), limit).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Rows in columns that are as wide as their longest cells.
pub(super) fn table<const N: usize>(
    head: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [head.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [_; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Writes to stderr. A run does not stop because nobody is watching it.
pub(super) fn note(text: impl Display) {
    let _ = io::stderr().write_all(harmless(&text.to_string()).as_bytes());
}

/// [`note`], with the lines of a diff in colour where a terminal shows them.
pub(super) fn note_diff(text: &str) {
    let _ = io::stderr().write_all(coloured(text, &io::stderr()).as_bytes());
}

/// Writes a patch to stdout. A file or a pipe gets it untouched.
pub(super) fn print_patch(patch: &[u8]) -> Result<(), CliError> {
    match io::stdout().is_terminal() {
        true => write(coloured(&String::from_utf8_lossy(patch), &io::stdout())),
        false => write(patch),
    }
}

/// [`harmless`], with a diff's colours if `stream` shows them.
fn coloured(diff: &str, stream: &impl IsTerminal) -> String {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty());
    let is_dumb = variable("TERM").is_none_or(|it| it == "dumb");
    if !stream.is_terminal() || is_dumb || variable("NO_COLOR").is_some() {
        return harmless(diff);
    }
    let paint = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    harmless(diff).lines().map(paint).collect()
}

/// Writes what the command has to say about runs to stdout.
pub(super) fn print(text: &str) -> Result<(), CliError> {
    write(harmless(text))
}

/// Writes an answer to stdout. A file or a pipe gets it untouched.
pub(super) fn print_answer(text: &str) -> Result<(), CliError> {
    if io::stdout().is_terminal() { print(text) } else { write(text) }
}

pub(super) fn print_json(json: &Value) -> Result<(), CliError> {
    print_json_text(&format!("{json}\n"))
}

/// Writes JSON, or a part of it, with what is [hidden](is_hidden) as JSON's own escapes.
pub(super) fn print_json_text(json: &str) -> Result<(), CliError> {
    let escape = |letter: char| match is_hidden(letter) && letter != '\n' {
        true => letter.encode_utf16(&mut [0; 2]).iter().map(|it| format!("\\u{it:04x}")).collect(),
        false => letter.to_string(),
    };
    write(json.chars().map(escape).collect::<String>())
}

fn write(text: impl AsRef<[u8]>) -> Result<(), CliError> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(CliError::Output(error)),
        _ => Ok(()),
    }
}
