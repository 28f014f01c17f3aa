//! Patterns in which `*` stands for any text.

pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let skip = |text, piece| str::split_once(text, piece).map(|(_, after)| after);
    between.and_then(|text| middle.split('*').try_fold(text, skip)).is_some()
}
