//! Shortening text that may be of any size, and spelling bytes as text.

use std::borrow::Cow;

const NOTE_START: &str = "\n[… ";
const NOTE_END: &str = " bytes left out …]\n";

/// `text` if it has at most `limit` bytes; else its two ends, with a note on what is left out.
pub(crate) fn keep_ends(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    Cow::Owned(join_ends(&text[..head], bytes_behind(&text[head..tail]), &text[tail..]))
}

/// How many bytes `text` stands for, if [`join_ends`] has shortened it before.
fn bytes_behind(text: &str) -> u64 {
    let earlier = text.split_once(NOTE_END).and_then(|(before, after)| {
        let (before, count) = before.rsplit_once(NOTE_START)?;
        count.parse::<u64>().ok()?.checked_add((before.len() + after.len()) as u64)
    });
    earlier.unwrap_or(text.len() as u64)
}

/// The two ends of a text around the note that says how much stood between them.
pub(crate) fn join_ends(head: &str, left_out: u64, tail: &str) -> String {
    format!("{head}{NOTE_START}{left_out}{NOTE_END}{tail}")
}

/// The start of `text`, for quoting in a message.
pub(crate) fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(limit)]))
}

/// Two lower-case hexadecimal digits for each byte.
pub(crate) fn hex(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let halves = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    halves.map(|half| char::from(DIGITS[usize::from(half)])).collect()
}

/// `text` with `~XX` for each byte that could have a meaning in a key or a path.
#[cfg(feature = "redis")]
pub(crate) fn escaped(text: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let escape =
        |byte| if plain(byte) { char::from(byte).to_string() } else { format!("~{byte:02X}") };
    text.bytes().map(escape).collect()
}

/// The reverse of [`escaped`].
#[cfg(feature = "redis")]
pub(crate) fn unescaped(text: &str) -> String {
    let percents = text.replace('%', "%25").replace('~', "%");
    percent_encoding::percent_decode_str(&percents).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_kept_or_counted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let letters = (0..random.usize(..60)).map(|_| ['a', 'é', '€', '🦀'][random.usize(..4)]);
            let text = letters.collect::<String>();
            let limit = random.usize(..120);
            let short = keep_ends(&text, limit);
            let Some((head, rest)) = short.split_once("\n[… ") else {
                assert!(short == text && text.len() <= limit);
                continue;
            };
            let (count, tail) = rest.split_once(" bytes left out …]\n").unwrap();
            assert!(text.starts_with(head) && text.ends_with(tail));
            assert!(head.len() + tail.len() <= limit);
            assert_eq!(head.len() + count.parse::<usize>().unwrap() + tail.len(), text.len());
        }
    }
}
