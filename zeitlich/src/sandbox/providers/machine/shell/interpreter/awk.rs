//! Makes every loop of an `awk` program stoppable.
//!
//! The interpreter's `awk` looks for a stop before each statement, and so never in a loop whose
//! body is empty. Such a body gets the statement `0`, which does nothing.

use std::path::Path;

use bashkit::FileSystem;

pub(super) const NAMES: [&str; 4] = ["awk", "gawk", "mawk", "nawk"];

/// The arguments for the same program without empty loops.
pub(super) async fn stoppable(
    arguments: &[String],
    cwd: &Path,
    files: &dyn FileSystem,
) -> Vec<String> {
    let mut rest = arguments;
    let mut options = Vec::new();
    let mut paths = Vec::new();
    while let [option, after @ ..] = rest
        && option.starts_with('-')
        && option != "-"
    {
        let has_value = ["-F", "-f", "-v"].contains(&option.as_str()) && !after.is_empty();
        let (taken, after) = rest.split_at(1 + usize::from(has_value));
        rest = after;
        match option.strip_prefix("-f") {
            Some(attached) => paths.push(taken.get(1).map_or(attached, String::as_str)),
            None if option == "--" => break,
            None => options.extend_from_slice(taken),
        }
    }
    let mut program = String::new();
    for path in &paths {
        match files.read_file(&cwd.join(path)).await.map(String::from_utf8) {
            Ok(Ok(text)) => program += &(text + "\n"),
            _ => return arguments.to_vec(),
        }
    }
    if let ([], [first, operands @ ..]) = (&paths[..], rest) {
        program = first.clone();
        rest = operands;
    }
    match filled(&program) {
        same if same == program => arguments.to_vec(),
        program => [&options, &["--".to_owned(), program][..], rest].concat(),
    }
}

fn filled(program: &str) -> String {
    let tokens = tokens(program);
    let token = |at: usize| tokens.get(at).map_or("", |(_, token)| token);
    // Whether each open parenthesis is a loop's, and the depth of each `do` that lacks its `while`.
    let mut parentheses = Vec::new();
    let mut open_dos = Vec::new();
    let mut depth = 0;
    let mut result = String::new();
    let mut copied = 0;
    for (at, &(start, text)) in tokens.iter().enumerate() {
        let before = |count| at.checked_sub(count).map_or("", token);
        let mut is_before_body = false;
        match text {
            "{" => depth += 1,
            "}" => depth -= 1,
            "do" => {
                open_dos.push(depth);
                is_before_body = true;
            }
            "(" if before(1) == "while" => {
                let ends_do = before(2) != "do" && open_dos.pop_if(|it| *it == depth).is_some();
                parentheses.push(!ends_do);
            }
            "(" => parentheses.push(before(1) == "for"),
            ")" => is_before_body = parentheses.pop() == Some(true),
            _ => {}
        }
        let is_empty_block = || (at + 2..).map(token).find(|it| *it != ";") == Some("}");
        let (position, statement) = match token(at + 1) {
            ";" if is_before_body => (start + text.len(), " 0"),
            "{" if is_before_body && is_empty_block() => (tokens[at + 1].0 + 1, "0;"),
            _ => continue,
        };
        result.extend([&program[copied..position], statement]);
        copied = position;
    }
    result + &program[copied..]
}

/// Words, strings, regular expressions and single signs, each with its position.
fn tokens(program: &str) -> Vec<(usize, &str)> {
    let is_word = |it: char| it.is_alphanumeric() || it == '_' || it == '.';
    let mut tokens = Vec::new();
    let mut at = 0;
    let mut is_after_value = false;
    while let Some(first) = program[at..].chars().next() {
        let rest = &program[at..];
        let length = match first {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' => quoted_length(rest, '"'),
            '/' if !is_after_value => quoted_length(rest, '/'),
            _ if ["++", "--", "\\\n"].iter().any(|it| rest.starts_with(it)) => 2,
            _ if is_word(first) => rest.find(|it| !is_word(it)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let text = &rest[..length];
        if first == '\n' {
            is_after_value = false;
        } else if !first.is_whitespace() && !"#\\".contains(first) {
            let is_keyword = ["case", "do", "else", "print", "printf", "return"].contains(&text);
            is_after_value = !is_keyword && (length > 1 || is_word(first) || ")]".contains(first));
            tokens.push((at, text));
        }
        at += length;
    }
    tokens
}

/// The length of what starts with `quote`, up to the one that closes it.
fn quoted_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    let mut is_in_class = false;
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => {
                characters.next();
            }
            '[' | ']' if quote == '/' => is_in_class = character == '[',
            _ if character == quote && !is_in_class => return at + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_empty_body_of_a_loop_is_filled() {
        for (program, expected) in [
            ("{ while (f(a) / 2); }", "{ while (f(a) / 2) 0; }"),
            ("{ for (;;) # why\n { ; } }", "{ for (;;) # why\n {0; ; } }"),
            ("{ do {} while (a); }", "{ do {0;} while (a); }"),
            ("{ do { while (a); } while (b); }", "{ do { while (a) 0; } while (b); }"),
        ] {
            assert_eq!(filled(program), expected);
        }
        for program in [
            r#"/[/]while (a);/ { print "\" for (;;) {}", /do;/ } # while (a);"#,
            "{ do a++; while (a); if (a); while (a) { b } }\n/while (a);/",
        ] {
            assert_eq!(filled(program), program);
        }
    }

    #[test]
    fn any_text_keeps_all_its_characters() {
        let pieces = ["while", "do", "(", ")", "{", "}", ";", "/", "\"", "\\", "é", "\n", "#", " "];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text = String::from_iter((0..12).map(|_| pieces[random.usize(..pieces.len())]));
            assert_eq!(filled(&text).replace(" 0", "").replace("{0;", "{"), text);
        }
    }
}
