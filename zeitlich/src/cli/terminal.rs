//! Writing text that came from models and tools.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use serde_json::Value;

use super::Problem;

/// Shows control characters as escapes, so that no text can command the terminal.
pub(super) fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            _ if letter.is_control() => shown.extend(letter.escape_default()),
            _ => shown.push(letter),
        }
    }
    shown
}

/// The start of `text` on one line.
pub(super) fn one_line(text: &str, limit: usize) -> String {
    crate::text::excerpt(text.trim(), limit).split_whitespace().collect::<Vec<_>>().join(" ")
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

/// Writes what the command has to say about runs to stdout.
pub(super) fn print(text: &str) -> Result<(), Problem> {
    write(&harmless(text))
}

/// Writes an answer to stdout. A file or a pipe gets it untouched.
pub(super) fn print_answer(text: &str) -> Result<(), Problem> {
    if io::stdout().is_terminal() { print(text) } else { write(text) }
}

pub(super) fn print_json(json: &Value) -> Result<(), Problem> {
    // JSON escapes the other control characters by itself.
    let escape = |letter: char| match letter.is_control() {
        true => format!("\\u{:04x}", u32::from(letter)),
        false => letter.to_string(),
    };
    write(&(json.to_string().chars().map(escape).collect::<String>() + "\n"))
}

fn write(text: &str) -> Result<(), Problem> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Problem::Output(error)),
        _ => Ok(()),
    }
}
