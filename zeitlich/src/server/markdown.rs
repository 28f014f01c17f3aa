//! A model's Markdown as a tree, which a page can show without turning text into markup.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

/// A longer text gets no tree.
const LONGEST: usize = 100_000;
/// What is nested deeper stays as it was written.
const DEEPEST: usize = 24;

type Events<'a> = dyn Iterator<Item = (Event<'a>, Range<usize>)> + 'a;

/// Gives a reply, and a subagent's answer, the field `markdown`.
pub(super) fn add_tree(message: &mut Value) {
    let is_prose = message["role"] == "assistant" || message["subagent"].is_object();
    if let Some(text) = message["text"].as_str().filter(|text| is_prose && text.len() <= LONGEST) {
        message["markdown"] = tree(text).into();
    }
}

/// Each node is a text, or a list of an HTML tag's name and that element's children.
fn tree(text: &str) -> Vec<Value> {
    children(text, &mut Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter(), 0)
}

fn children<'a>(text: &'a str, events: &mut Events<'a>, depth: usize) -> Vec<Value> {
    let mut nodes = Vec::new();
    while let Some((event, range)) = events.next() {
        let source = text.get(range.clone()).unwrap_or_default();
        nodes.push(match event {
            Event::End(_) => break,
            Event::Start(tag) => match name(&tag, text, range).filter(|_| depth < DEEPEST) {
                Some(name) => {
                    let start =
                        if let Tag::List(Some(first)) = tag { Some(json!(first)) } else { None };
                    std::iter::once(json!(name))
                        .chain(start)
                        .chain(children(text, events, depth + 1))
                        .collect()
                }
                None => {
                    skip(events);
                    if tag == Tag::HtmlBlock { json!(["p", source]) } else { source.into() }
                }
            },
            Event::Text(text) => text.as_ref().into(),
            Event::Code(code) => json!(["code", code.as_ref()]),
            Event::SoftBreak | Event::HardBreak => "\n".into(),
            Event::Rule => json!(["hr"]),
            _ => source.into(),
        });
    }
    nodes
}

/// None for what stays as it was written, such as links, images and HTML.
fn name(tag: &Tag<'_>, text: &str, at: Range<usize>) -> Option<&'static str> {
    Some(match tag {
        Tag::Paragraph => "p",
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) => "pre",
        Tag::List(None) => "ul",
        Tag::List(Some(_)) => "ol",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis if !is_in_a_word(text, &at) => "em",
        Tag::Strong if !is_in_a_word(text, &at) => "strong",
        _ => return None,
    })
}

/// Whether the marks of an emphasis rather belong to a word, as in `src/**/a`, `2*3*4` and `__init__`.
fn is_in_a_word(text: &str, at: &Range<usize>) -> bool {
    let part = |range| text.get(range).unwrap_or_default();
    let (before, marked, after) = (part(0..at.start), part(at.clone()), part(at.end..text.len()));
    let (inner, joins) =
        (marked.trim_matches('*'), |it: char| it.is_ascii_alphanumeric() || it == '/');
    before.ends_with(joins)
        || after.starts_with(joins)
        || marked.starts_with("__")
        || inner.starts_with(['/', '.'])
        || inner.ends_with('/')
}

/// To the end of the element that has just begun.
fn skip(events: &mut Events<'_>) {
    let mut open = 1;
    while open > 0 {
        match events.next() {
            Some((Event::Start(_), _)) => open += 1,
            Some((Event::End(_), _)) => open -= 1,
            Some(_) => {}
            None => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(node: &Value) -> String {
        let Some([name, children @ ..]) = node.as_array().map(Vec::as_slice) else {
            return node.as_str().map_or_else(|| format!("{node}:"), str::to_owned);
        };
        format!("{}({})", shown(name), String::from_iter(children.iter().map(shown)))
    }

    fn of(text: &str) -> String {
        tree(text).iter().map(shown).collect()
    }

    #[test]
    fn what_only_looks_like_markdown_stays_as_written() {
        for text in [
            "f(**kwargs, **opts)",
            "src/**/a and src/**/b",
            "f(**kwargs, **opts) in src/**/a and src/**/b",
            "**/*.rs or **/*.md",
            "2*3*4 in __init__.py",
            "[a](javascript:alert(1)) ![b](c) <b>d</b> <https://example.com>",
            "<script>x</script>",
        ] {
            assert_eq!(of(text), format!("p({text})"));
        }
    }

    #[test]
    fn blocks_keep_their_structure() {
        for (text, expected) in [
            ("**a** *b* `c`\nd", "p(strong(a) em(b) code(c)\nd)"),
            ("~~~\n**a**\n~~~", "pre(**a**\n)"),
            ("````md\n```\na\n```\n````", "pre(```\na\n```\n)"),
            ("```a``` b", "p(code(a) b)"),
            ("3. a\n   - b\n     - c", "ol(3:li(aul(li(bul(li(c))))))"),
            ("a | b\n--|--\n1 | 2", "table(tr(td(a)td(b))tr(td(1)td(2)))"),
        ] {
            assert_eq!(of(text), expected);
        }
    }

    #[test]
    fn deep_nesting_loses_no_text() {
        let shown = of(&format!("{} end", ">".repeat(50_000)));
        assert_eq!((shown.matches("blockquote").count(), shown.contains("> end")), (DEEPEST, true));
    }
}
