//! libpq's password file, whose lines are `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::path::Path;

pub(super) fn find(file: &Path, wanted: [&str; 4]) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
        tracing::warn!("{} is ignored, since others can read it; `chmod 600` it", file.display());
        return None;
    }
    find_in(&std::fs::read_to_string(file).ok()?, wanted)
}

fn find_in(text: &str, wanted: [&str; 4]) -> Option<String> {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
    let matches = |fields: &Vec<String>| {
        fields.iter().zip(wanted).all(|(is, wanted)| is == "*" || is == wanted)
    };
    lines.map(fields).filter(matches).find_map(|fields| fields.into_iter().nth(4))
}

/// A backslash takes the next character as it is.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_line_that_matches_holds() {
        let text = "\u{feff}#h:1:d:u:no\r\n\r\nh:2:d:u:no\r\nh:*\r\n\\:\\:1:*:*:u:six\r\n*:1:d:u:a\\:b\\\\\r\n*:*:*:*:last";
        let find = |host, user| super::find_in(text, [host, "1", "d", user]).unwrap();
        assert_eq!([find("h", "u"), find("::1", "u"), find("h", "x")], ["a:b\\", "six", "last"]);
    }
}
