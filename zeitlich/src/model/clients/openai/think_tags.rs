//! Thinking that a server leaves at the start of the text, between `<think>` and `</think>`.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub(super) struct ThinkTags {
    place: Place,
    /// What may be the start of a tag.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Thinking,
    /// In the blank lines after the closing tag.
    Gap,
    Text,
}

impl ThinkTags {
    /// The thinking and the text that the next piece of content adds.
    pub(super) fn split(&mut self, piece: String) -> (String, String) {
        if self.place == Place::Text {
            return (String::new(), piece);
        }
        let (mut thinking, mut rest) = (String::new(), std::mem::take(&mut self.held) + &piece);
        if self.place == Place::Start {
            match rest.trim_start().strip_prefix(OPEN) {
                Some(inside) => (self.place, rest) = (Place::Thinking, inside.to_owned()),
                None if rest.len() < 64 && OPEN.starts_with(rest.trim_start()) => {
                    self.held = std::mem::take(&mut rest)
                }
                None => self.place = Place::Text,
            }
        }
        if self.place == Place::Thinking {
            if let Some((inside, after)) = rest.split_once(CLOSE) {
                (self.place, thinking, rest) = (Place::Gap, inside.to_owned(), after.to_owned());
            } else {
                let tag = rest.rfind('<').filter(|at| CLOSE.starts_with(&rest[*at..]));
                self.held = rest.split_off(tag.unwrap_or(rest.len()));
                thinking = std::mem::take(&mut rest);
            }
        }
        if self.place == Place::Gap {
            rest = rest.trim_start().to_owned();
            self.place = if rest.is_empty() { Place::Gap } else { Place::Text };
        }
        (thinking, rest)
    }

    /// The text that is still held back when the content ends.
    pub(super) fn finish(&mut self) -> String {
        if self.place == Place::Start { std::mem::take(&mut self.held) } else { String::new() }
    }
}

pub(super) fn around(thinking: &str) -> String {
    format!("{OPEN}{thinking}{CLOSE}\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_splits_alike_wherever_its_pieces_end() {
        let cases = [
            ("\n<think>a < b, é</th</think>\n\n42 <think>", "a < b, é</th", "42 <think>"),
            ("<think>cut short", "cut short", ""),
            ("  <thin air", "", "  <thin air"),
            ("<th", "", "<th"),
            ("Use <think>x</think>.", "", "Use <think>x</think>."),
        ];
        let mut dice = fastrand::Rng::with_seed(1);
        for (content, thinking, text) in cases.into_iter().cycle().take(500) {
            let (mut tags, mut got) = (ThinkTags::default(), (String::new(), String::new()));
            let mut letters = content.chars().peekable();
            while letters.peek().is_some() {
                let more = tags.split(letters.by_ref().take(dice.usize(..9)).collect());
                got = (got.0 + &more.0, got.1 + &more.1);
            }
            assert_eq!((got.0.as_str(), (got.1 + &tags.finish()).as_str()), (thinking, text));
        }
    }
}
